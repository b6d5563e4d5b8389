package knowledge

import (
	"cmp"
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const leadsTo, supersedes, rejected = "leads_to", "supersedes", "rejected"

func decisions() shelf[*node] {
	return shelf[*node]{bucket: "decisions", prefix: "d", holds: "entries in the decision log", remover: "decision_remove", limit: 2000}
}

// node is an entry of the log, with the edge from its parent.
type node struct {
	header
	Type        string `json:"type"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	Confidence  *int   `json:"confidence,omitempty"`
	Parent      string `json:"parent,omitempty"`
	Edge        string `json:"edge,omitempty"`

	// The rest follows from later entries. It is not stored, so removing one undoes it.
	supersededBy string
	actedOn      bool
	touched      time.Time
}

func (n *node) status() string {
	switch {
	case n.supersededBy != "":
		return "superseded"
	case n.Edge == rejected:
		return rejected
	}
	return "active"
}

// loadLog returns the entries, newest first.
func loadLog(tx *bolt.Tx) ([]*node, error) {
	log, err := decisions().all(tx)
	byID := make(map[string]*node, len(log))
	for _, n := range log {
		byID[n.ID], n.touched = n, n.createdAt()
	}
	for _, n := range log { // each comes before its parent
		parent := byID[n.Parent]
		if parent == nil {
			continue
		}
		if n.Edge == supersedes {
			parent.supersededBy = n.ID
		}
		if n.Edge != rejected && (n.actedOn || n.Type == "action" || n.Type == "outcome") {
			parent.actedOn = true
		}
		if n.touched.After(parent.touched) {
			parent.touched = n.touched
		}
	}
	return log, err
}

type nodeView struct {
	ID           string       `json:"id"`
	Type         string       `json:"node_type"`
	Title        string       `json:"title"`
	Description  string       `json:"description,omitempty"`
	Confidence   *int         `json:"confidence,omitempty"`
	Status       string       `json:"status"`
	Parent       string       `json:"parent_id,omitempty"`
	Edge         string       `json:"edge_type,omitempty"`
	SupersededBy string       `json:"superseded_by,omitempty"`
	From         tools.Origin `json:"from,omitempty"`
	Created      time.Time    `json:"created_at"`
}

func (n *node) view() nodeView {
	return nodeView{n.ID, n.Type, n.Title, n.Description, n.Confidence, n.status(), n.Parent, n.Edge, n.supersededBy, n.from(), n.createdAt()}
}

type logArgs struct {
	Type        string `json:"node_type" alias:"type" enum:"goal,decision,option,action,outcome,observation,revisit"`
	Title       string `json:"title" max:"200"`
	Description string `json:"description,omitempty" max:"2000"`
	Confidence  *int   `json:"confidence,omitempty" min:"0" max:"100"`
	Parent      string `json:"parent_id,omitempty" max:"64"`
	Edge        string `json:"edge_type,omitempty" enum:"leads_to,chosen,rejected,requires,blocks,enables,supersedes" jsonschema:"supersedes ends the parent"`
}

func logNode(tx *bolt.Tx, who tools.Principal, args logArgs) (nodeView, error) {
	n := &node{Type: args.Type, Title: plaintext.OneLine(args.Title), Description: clean(args.Description), Confidence: args.Confidence}
	if n.Title == "" {
		return nodeView{}, empty("title")
	}
	log, err := loadLog(tx)
	if err == nil {
		err = n.attach(log, who, clean(args.Parent), cmp.Or(args.Edge, leadsTo))
	}
	if err == nil {
		err = decisions().add(tx, who, log, "", n)
	}
	return n.view(), err
}

func (n *node) attach(log []*node, who tools.Principal, parentID, edge string) error {
	parent, found := find(log, parentID)
	switch {
	case parentID == "" && edge == leadsTo:
		return nil
	case parentID == "":
		return tools.Errorf(tools.InvalidArgs, "edge_type %s needs a parent_id", edge).WithHint("give the id of the earlier entry, or leave edge_type out")
	case !found:
		return noSuchNode(parentID)
	}
	n.Parent, n.Edge = parent.ID, edge
	switch {
	case edge != supersedes:
		return nil
	case parent.supersededBy != "":
		return tools.Errorf(tools.InvalidArgs, "%s has been superseded already", parent.ID).WithHint("supersede its successor, %s", parent.supersededBy)
	}
	return parent.mayChange(who)
}

func noSuchNode(id string) error {
	return tools.Errorf(tools.NotFound, "the decision log has no entry with the id %s", names.Quote(id)).WithHint("decision_query shows the ids")
}

type nodeArgs struct {
	ID string `json:"id" alias:"node_id" max:"64"`
}

// removeNode hands what followed from an entry to that entry's parent.
func removeNode(tx *bolt.Tx, who tools.Principal, args nodeArgs) (removed, error) {
	log, err := loadLog(tx)
	if err != nil {
		return removed{}, err
	}
	gone, found := find(log, clean(args.ID))
	if !found {
		return removed{}, noSuchNode(args.ID)
	}
	err = decisions().remove(tx, who, gone)
	for _, n := range log {
		if n.Parent != gone.ID {
			continue
		}
		if n.Parent = gone.Parent; n.Edge == supersedes {
			n.Edge = gone.Edge // it takes the place of the one that it replaced
			if n.Edge == rejected {
				n.Edge = leadsTo
			}
		}
		err = errors.Join(err, decisions().put(tx, n))
	}
	return removed{[]string{gone.ID}}, err
}
