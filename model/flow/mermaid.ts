import { type Graph, type Node, ONLY } from "./graph.ts";

/** Every character that Mermaid could take for syntax or markup becomes an entity. */
const quoted = (text: string) =>
  `"${text.replaceAll(/[^\p{L}\p{N} _.,:?-]/gu, (character) => `#${character.codePointAt(0)};`)}"`;

export function mermaidOf(graph: Graph): string[] {
  let count = 0;
  const draw = ({ startAt, nodes, edges }: Graph, label: string): { start: string; lines: string[] } => {
    const ids = new Map(Object.keys(nodes).map((name) => [name, `n${count++}`]));
    const lines = Object.entries(nodes).flatMap(([name, node]) => {
      const [id, title] = [ids.get(name)!, name === ONLY ? label : name];
      if (!node.branches) return `${id}${shapeOf(node, title)}`;
      const inner = Object.entries(node.branches).flatMap(([branch, each]) => draw(each, branch).lines);
      return [`subgraph ${id}[${quoted(`${title}: ${node.kind}`)}]`, ...inner.map((line) => `  ${line}`), "end"];
    });
    const arrow = (from: string, to: string, text?: string) =>
      `${ids.get(from)} -->${text ? `|${quoted(text)}|` : ""} ${ids.get(to)}`;
    for (const edge of edges) {
      if ("to" in edge) lines.push(arrow(edge.from, edge.to, edge.chosen?.join(", ") || (edge.when && "if")));
      else for (const [value, to] of Object.entries(edge.switch.cases)) lines.push(arrow(edge.from, to, value));
    }
    return { start: ids.get(startAt)!, lines };
  };
  const { start, lines } = draw(graph, "");
  return ["flowchart TD", ...[...lines, `start((start)) --> ${start}`].map((line) => `  ${line}`)];
}

function shapeOf({ kind, decision, agent }: Node, name: string): string {
  const text = quoted(`${name}: ${agent ?? kind}`);
  return decision ? `{${text}}` : kind === "agent" ? `(${text})` : kind === "checkpoint" ? `[/${text}/]` : `[${text}]`;
}
