package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/service/approvals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxListedArgs is the longest arguments that the list shows. It clips none.
const maxListedArgs = 200

func (c *cli) approvalsCommand() *cobra.Command {
	list := c.approvalsListCommand()
	command := group("approvals", "List and answer the calls that wait for a person", list, c.approvalsShowCommand(),
		c.answerCommand("approve", "Let a waiting call run, once"), c.answerCommand("deny", "Refuse a waiting call"))
	command.RunE = list.RunE
	command.Flags().AddFlagSet(list.Flags())
	return command
}

func (c *cli) approvalsListCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "list", Short: "List the calls that wait", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "approval_list", flagArguments(command), c.printApprovals)
		},
	}
	command.Flags().Bool("all", false, "also those that are over, and who answered")
	return command
}

func (c *cli) printApprovals(list approvals.Listing) {
	if len(list.Approvals) == 0 {
		c.terminal.note("no call waits for approval")
		return
	}
	var rows table
	rows.add("ID", "STATE", "LEFT", "FROM", "TOOL", "ARGUMENTS")
	for _, r := range list.Approvals {
		left, args := "-", string(r.Args)
		if r.SecondsLeft > 0 {
			left = r.Left().String()
		}
		if r.ArgsBytes > maxListedArgs {
			args = fmt.Sprintf("%d bytes: see `edgeclaw approvals show %s`", r.ArgsBytes, r.ID)
		}
		rows.add(r.ID, approvalState(r), left, r.Who(), r.Tool, args)
	}
	c.printTable(rows)
}

func approvalState(r approvals.Request) string {
	if r.Answer == nil {
		return r.State
	}
	return fmt.Sprintf("%s (%s)", r.State, strings.TrimSpace(r.Answer.By+" via "+string(r.Answer.Via)))
}

func (c *cli) approvalsShowCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show ID", Short: "Show a call with all its arguments", Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "approval_show", arguments{"id": words[0]}, c.printApproval)
		},
	}
}

// printApproval ends with the summary, so that long arguments cannot scroll it away.
func (c *cli) printApproval(r approvals.Request) {
	var rows table
	rows.add("tool", r.Tool)
	rows.add("needs", strings.Trim(fmt.Sprint(r.Needs), "[]"))
	rows.add("from", r.Who())
	rows.add("asked", localTime(r.Time))
	rows.add("state", approvalState(r))
	if r.Answer != nil && r.Answer.Reason != "" {
		rows.add("reason", r.Answer.Reason)
	}
	if r.SecondsLeft > 0 {
		rows.add("left", r.Left())
	}
	if r.Args == nil {
		rows.add("arguments", fmt.Sprintf("%d bytes, no longer kept", r.ArgsBytes))
	} else {
		fmt.Fprintln(&c.out, shownArguments(r.Args))
		rows.add("arguments", fmt.Sprintf("%d bytes, all above", r.ArgsBytes))
	}
	c.printTable(rows)
}

func (c *cli) answerCommand(answer, short string) *cobra.Command {
	command := &cobra.Command{
		Use: answer + " ID", Short: short, Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			args := flagArguments(command)
			args["id"], args["answer"], args["by"] = words[0], answer, userName()
			if err := c.connect(); err != nil {
				return err
			}
			c.client.Approve = nil // a policy that asks must not ask about the answer
			return call(command.Context(), c, approvals.AnswerTool, args, c.printAnswered)
		},
	}
	command.Flags().String("reason", "", "`TEXT` for the record; a denied caller is told it")
	return command
}

func (c *cli) printAnswered(r approvals.Request) {
	if !r.Answer.Approved {
		fmt.Fprintf(&c.out, "Denied %s, asked by %s.\n", r.Tool, r.Who())
		return
	}
	fmt.Fprintln(&c.out, strings.TrimSpace(fmt.Sprintf("Approved %s, asked by %s. %s", r.Tool, r.Who(), r.Args)))
}

func userName() string {
	name := ""
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	return fmt.Sprintf("%.64s", cmp.Or(os.Getenv("SUDO_USER"), name))
}

// question is how a call is put to the person at the terminal.
func question(action tools.Action) string {
	who := "This call"
	if action.Principal.Model {
		who = "The model"
	}
	return fmt.Sprintf("%s wants to run %s %s\nwhich needs %v. Allow %s with these %d bytes of arguments? [y/N] ",
		who, action.Tool, shownArguments(action.Args), action.Needs, action.Tool, len(action.Args))
}

// shownArguments hides nothing. Deep nesting is not indented, since that could fill screens.
func shownArguments(args []byte) string {
	visible := approvals.Visible(args)
	if strings.Count(string(visible), "[")+strings.Count(string(visible), "{") > 500 {
		return string(visible)
	}
	return indented(visible)
}
