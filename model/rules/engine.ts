import {
  type Action,
  decideByKeys,
  decideByMode,
  type Decision,
  describeDecider,
  type Limits,
  type Verdict,
} from "../permissions.ts";
import { type Need, needsOf } from "./needs.ts";
import { isInSession, type Place } from "./place.ts";
import { Rule } from "./rule.ts";

const STRICTEST_FIRST: Verdict[] = ["deny", "ask", "allow"];

/**
 * Decides permission requests, file calls and terminals alike. An action is split into the things that it needs, each
 * is decided, and the strictest verdict stands. For each: deny rules, ask rules, allow rules, acpx's keys, the mode.
 */
export class Engine {
  private readonly permissions: Limits;
  private readonly ceiling?: Engine;
  private readonly ancestors: Engine[];
  private readonly place: Place;
  private readonly rules: Rule[];
  private readonly byKind = new Map<string, Record<Verdict, Rule[]>>();

  constructor(permissions: Limits, place: Place) {
    this.ceiling = permissions.ceiling && new Engine(permissions.ceiling, place);
    this.ancestors = (permissions.inherited ?? []).map(({ directories, ...limits }) => {
      const [cwd, ...extra] = directories?.map((path) => place.real(path, "/") ?? path) ?? [];
      return new Engine(limits, cwd === undefined ? place : { ...place, cwd, extra });
    });
    this.permissions = permissions;
    this.place = place;
    this.rules = (permissions.policy?.rules ?? []).map((rule) => new Rule(rule, place));
  }

  decide(action: Action): Decision {
    const own = this.decideHere(action);
    if (own.verdict === "deny" || this.ancestors.length === 0) return own;
    const located = { ...action, cwd: this.place.absolute(action.cwd ?? ".", this.place.cwd) };
    const above = this.ancestors.map((engine) => engine.decide(located));
    const objection = above.find(({ verdict }) => verdict === "deny") ?? above.find(({ verdict }) => verdict === "ask");
    if (!objection) return own;
    return {
      verdict: objection.verdict,
      by: { source: "parent", detail: describeDecider(objection.by), subject: objection.by.subject },
    };
  }

  private decideHere(action: Action): Decision {
    const host = this.ceiling?.decide(action);
    if (host && host.verdict !== "allow") {
      const by = { source: "host", detail: describeDecider(host.by), subject: host.by.subject } as const;
      return { verdict: "deny", by: host.by.source === "guard" ? host.by : by };
    }
    const decisions = needsOf(action, this.place, (kind) => this.forbidsFiles(kind)).flatMap(
      (need) => this.decideNeed(need, action) ?? [],
    );
    const verdict = STRICTEST_FIRST.find((candidate) => decisions.some((decision) => decision.verdict === candidate));
    const standing = decisions.filter((decision) => decision.verdict === verdict);
    // A guard or a rule explains a refusal best. What is allowed is credited to a rule only if rules allowed all of it.
    const sources = verdict === "allow" ? ["mode", "policy", "rule"] : ["guard", "rule", "policy", "mode"];
    return sources.flatMap((source) => standing.find(({ by }) => by.source === source) ?? [])[0]!;
  }

  private rulesFor(kind: string): Record<Verdict, Rule[]> {
    const of = (verdict: Verdict) => this.rules.filter((rule) => rule.verdict === verdict && rule.covers(kind));
    if (!this.byKind.has(kind)) this.byKind.set(kind, { deny: of("deny"), ask: of("ask"), allow: of("allow") });
    return this.byKind.get(kind)!;
  }

  private forbidsFiles(kind: string): boolean {
    const { deny, ask } = this.rulesFor(kind);
    return [deny, ask].some((rules) => rules.some(({ paths }) => paths));
  }

  private decideNeed(need: Need, action: Action): Decision | undefined {
    const { path, implied } = need;
    const subject = path?.real ?? need.command?.replaceAll("\0", "…");
    if (path && !implied && (this.place.isProtected(path.real) || this.place.isProtected(path.named))) {
      return { verdict: "deny", by: { source: "guard", detail: "acpbus's own state and config", subject } };
    }
    const rules = this.rulesFor(need.kind);
    const find = (verdict: Verdict, test: (rule: Rule) => boolean) => rules[verdict].find(test);
    const byRule = (rule: Rule, verdict = rule.verdict, detail?: string): Decision => ({
      verdict,
      by: { source: "rule", rule: rule.source, detail, subject },
    });

    const forbidding = find("deny", (rule) => rule.forbids(need)) ?? find("ask", (rule) => rule.forbids(need));
    if (forbidding) return byRule(forbidding);
    const allowing = implied ? undefined : find("allow", (rule) => rule.allows(need));
    const decision = allowing ? byRule(allowing) : implied ? undefined : this.byDefault(need, action, subject);
    if (decision?.verdict === "deny") return decision;
    const doubt = find("deny", (rule) => rule.mayForbid(need)) ?? find("ask", (rule) => rule.mayForbid(need));
    return doubt ? byRule(doubt, "ask", "which may apply") : decision;
  }

  private byDefault({ kind, path, command, assignments, opaque }: Need, action: Action, subject?: string): Decision {
    const { mode, policy } = this.permissions;
    const outside = path ? !isInSession(this.place, path.real) : opaque === true;
    const { verdict, by } =
      decideByKeys(action, { kind, command: opaque || assignments?.length ? undefined : command }, policy) ??
      decideByMode(kind, mode, outside);
    return { verdict, by: { ...by, subject } };
  }
}
