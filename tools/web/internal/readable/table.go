package readable

// grid is where a table has got to.
type grid struct {
	rows int
	// covered says, for each column, for how many more rows a cell from above takes it.
	covered [4 * maxSpan]uint8
}

func (w *writer) table(n *node) { w.rows(n, &grid{}) }

func (w *writer) rows(n *node, g *grid) {
	for child := n.first; child != nil; child = child.next {
		switch {
		case w.skips(child):
		case child.tag == "tr":
			w.row(child, g)
		case in(" thead tbody tfoot form ", child.tag):
			w.rows(child, g)
		default:
			w.node(child)
		}
	}
}

// row leaves an empty cell wherever another spans, so that a register's bits stay under their numbers.
func (w *writer) row(n *node, g *grid) {
	w.lineBreak(1)
	column, heading := 0, true
	endCell := func(below uint8) {
		if column < len(g.covered) {
			g.covered[column] = below
		}
		column, w.space = column+1, true
		w.write("|")
	}
	for cell := n.first; cell != nil; cell = cell.next {
		if cell.hidden || cell.tag == "" && cell.prose == 0 {
			continue
		}
		if column == 0 {
			w.write("|")
		}
		for column < len(g.covered) && g.covered[column] > 0 {
			endCell(g.covered[column] - 1)
		}
		w.space, w.inCell, heading = true, true, heading && cell.tag == "th"
		w.inline++
		w.node(cell)
		w.inline--
		w.inCell = false
		for range cell.colspan + 1 {
			endCell(cell.rowspan)
		}
	}
	for i := column; i < len(g.covered); i++ {
		g.covered[i] = max(g.covered[i], 1) - 1
	}
	if g.rows++; g.rows == 1 && heading && column > 0 {
		w.lineBreak(1)
		w.write("|")
		for range column {
			w.write("---|")
		}
	}
	w.lineBreak(1)
}
