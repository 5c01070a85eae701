package view

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A diagram is one graph as boxes and arrows. Its identifiers are generated, so that no name can be mistaken for syntax.
type diagram struct {
	id, title string
	boxes     []box
	arrows    [][2]string // from a dependency to its dependent
}

type box struct {
	node  api.NodeShape
	id    string
	lines []string
}

func diagrams(forest *api.Forest) []diagram {
	var all []diagram
	for g, shape := range forest.Graphs {
		d := diagram{id: fmt.Sprintf("g%d", g), title: shape.Name + " (" + shape.Kind + ")"}
		ids, states := map[string]string{}, nodeStates(forest, shape.Name)
		for i, n := range shape.Nodes {
			ids[n.ID] = fmt.Sprintf("%sn%d", d.id, i)
			traits := join(", ", when(n.External, "external"), when(n.Collection, "collection"), when(n.Conditional, "conditional"))
			lines := []string{n.ID, join(" ", n.Kind, when(traits != "", "("+traits+")"))}
			if state := states[n.ID]; state != "" {
				lines = append(lines, string(state))
			}
			d.boxes = append(d.boxes, box{node: n, id: ids[n.ID], lines: lines})
		}
		for _, n := range shape.Nodes {
			for _, dependency := range n.DependsOn {
				if from, ok := ids[dependency]; ok {
					d.arrows = append(d.arrows, [2]string{from, ids[n.ID]})
				}
			}
		}
		all = append(all, d)
	}
	return all
}

// nodeStates returns the state of each node if the graph has exactly one instance in the forest, and nil otherwise.
func nodeStates(forest *api.Forest, graph string) map[string]api.State {
	var states map[string]api.State
	for _, instance := range forest.Instances {
		if instance.Graph != graph {
			continue
		}
		if states != nil {
			return nil
		}
		states = map[string]api.State{}
		for _, n := range instance.Nodes {
			states[n.ID] = n.State
		}
	}
	return states
}

// Mermaid writes the forest's graphs as a flowchart.
func Mermaid(w io.Writer, forest *api.Forest) error {
	var b strings.Builder
	b.WriteString("flowchart TD\n")
	for _, d := range diagrams(forest) {
		fmt.Fprintf(&b, "  subgraph %s[%s]\n", d.id, mermaidLabel(d.title))
		for _, box := range d.boxes {
			shape := "    %s[%s]\n"
			if box.node.External {
				shape = "    %s([%s])\n"
			} else if box.node.Collection {
				shape = "    %s[[%s]]\n"
			}
			fmt.Fprintf(&b, shape, box.id, mermaidLabel(box.lines...))
		}
		for _, arrow := range d.arrows {
			fmt.Fprintf(&b, "    %s --> %s\n", arrow[0], arrow[1])
		}
		b.WriteString("  end\n")
	}
	return write(w, b.String())
}

func mermaidLabel(lines ...string) string {
	var b strings.Builder
	for i, text := range lines {
		b.WriteString(when(i > 0, "<br/>"))
		for _, r := range Escape(text) {
			if isWordPart(r) || strings.ContainsRune(" .,-/()", r) {
				b.WriteRune(r)
			} else {
				fmt.Fprintf(&b, "#%d;", r)
			}
		}
	}
	return `"` + b.String() + `"`
}

// DOT writes the forest's graphs for Graphviz.
func DOT(w io.Writer, forest *api.Forest) error {
	var b strings.Builder
	b.WriteString("digraph rgd {\n  node [shape=box];\n")
	for _, d := range diagrams(forest) {
		fmt.Fprintf(&b, "  subgraph cluster_%s {\n    label=%s;\n", d.id, dotLabel(d.title))
		for _, box := range d.boxes {
			attributes := join(", ", "label="+dotLabel(box.lines...), when(box.node.External, "shape=ellipse"),
				when(box.node.Collection, "peripheries=2"), when(box.node.Conditional, "style=dashed"))
			fmt.Fprintf(&b, "    %s [%s];\n", box.id, attributes)
		}
		for _, arrow := range d.arrows {
			fmt.Fprintf(&b, "    %s -> %s;\n", arrow[0], arrow[1])
		}
		b.WriteString("  }\n")
	}
	return write(w, b.String()+"}\n")
}

func dotLabel(lines ...string) string {
	quoter := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	quoted := mapped(lines, func(text string) string { return quoter.Replace(Escape(text)) })
	return `"` + strings.Join(quoted, `\n`) + `"`
}
