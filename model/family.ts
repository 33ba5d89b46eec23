/** One place in a tree of sessions. A session that several have delegated to stands under each. */
export interface Relative<Item> {
  item: Item;
  children: Relative<Item>[];
}

/** Arranges items under their parents. One whose parent is not among them, or only in a ring with it, is a root. */
export function familyOf<Item>(
  items: Item[],
  idOf: (item: Item) => string,
  parentOf: (item: Item) => string | undefined,
): Relative<Item>[] {
  const ids = new Set(items.map(idOf));
  const byParent = new Map<string | undefined, Item[]>();
  for (const item of items) {
    const parent = [parentOf(item)].find((id) => id !== undefined && ids.has(id));
    if (!byParent.get(parent)?.push(item)) byParent.set(parent, [item]);
  }
  const placed = new Set<Item>();
  const grow = (item: Item): Relative<Item>[] => {
    if (placed.has(item)) return [];
    placed.add(item);
    const own = byParent.get(idOf(item)) ?? [];
    byParent.delete(idOf(item));
    return [{ item, children: own.flatMap(grow) }];
  };
  return [...(byParent.get(undefined) ?? []), ...items].flatMap(grow);
}

/** Each item in order, with the lines that draw its place in the tree. */
export function outline<Item>(
  family: Relative<Item>[],
  indent?: string,
): { item: Item; branch: string; depth: number }[] {
  return family.flatMap(({ item, children }, index) => {
    const isLast = index === family.length - 1;
    const branch = indent === undefined ? "" : `${indent}${isLast ? "└─ " : "├─ "}`;
    const below = indent === undefined ? "" : `${indent}${isLast ? "   " : "│  "}`;
    return [{ item, branch, depth: branch.length / 3 }, ...outline(children, below)];
  });
}
