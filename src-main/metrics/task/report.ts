/** Where a model goes wrong: its scores by label, field or tool, what it mixes up, and what a threshold would buy. */
import type { Message } from '../../contract/dataset'
import type { ClassScore, Confusion, CoveragePoint, Results, ScoredRow } from '../../contract/results'
import type { TaskKind } from '../../contract/task'
import { callsOf } from './calls'
import { type Leaf, leafKey, leavesOfText } from './leaves'
import type { AnsweredRow } from './metric'
import { f1, tally } from './overlap'
import { textOf } from './text'

export const MAX_CONFUSIONS = 50
/** Round numbers that a person might choose, with finer steps near 1, where a trained model puts most rows. */
const THRESHOLDS = [...Array.from({ length: 100 }, (_, percent) => percent / 100), 0.995, 0.999]

/** One thing that a message says: a label, a leaf of its JSON, or the tools that it calls. */
interface Claim {
  /** The class that it counts towards. */
  name: string
  /** Claims of an answer and of a reply are compared when they have the same `place`. */
  place: string
  /** They agree when they also have the same `key`. */
  key: string
  /** The claim as a confusion shows it. */
  shown: string
}

const wholeClaim = (name: string): Claim[] => [{ name, place: '', key: name, shown: name }]

/** Names a field as `items[].price`, so that all the items of a list count together. */
function fieldName({ path }: Leaf): string {
  const steps = path.map((step, depth) => (typeof step === 'number' ? '[]' : depth === 0 ? step : `.${step}`))
  return steps.join('') || '(whole value)'
}

function fieldClaims({ content }: Message): Claim[] {
  return (leavesOfText(content) ?? []).map((leaf) => {
    const name = fieldName(leaf)
    return { name, place: JSON.stringify(leaf.path), key: leafKey(leaf), shown: `${name}: ${leaf.value}` }
  })
}

function toolClaims(message: Message): Claim[] {
  const names = new Set(callsOf(message).map(({ name }) => name))
  return wholeClaim([...names].sort().join(' + ') || '(no call)')
}

/** The other kinds of task have no classes. */
const claimReaders: Partial<Record<TaskKind, (message: Message) => Claim[]>> = {
  labels: (message) => wholeClaim(textOf(message)),
  json: fieldClaims,
  tool_calls: toolClaims,
}

/** Compares by code unit, so that the order is the same in every locale. */
const byText = (one: string, other: string) => Number(one > other) - Number(one < other)

interface ComparedRow {
  expected: Claim[]
  given: Claim[]
  /** Each claim of the answer that the reply has a claim in the place of, with that claim. */
  pairs: (readonly [Claim, Claim])[]
}

function compare(expected: Claim[], given: Claim[]): ComparedRow {
  const places = new Map(given.map((claim) => [claim.place, claim]))
  const pairs = expected.flatMap((claim) =>
    places.has(claim.place) ? [[claim, places.get(claim.place)!] as const] : [],
  )
  return { expected, given, pairs }
}

function classScores(rows: readonly ComparedRow[]): ClassScore[] {
  const namesOf = (claims: Claim[]) => claims.map(({ name }) => name)
  const expected = tally(rows.flatMap((row) => namesOf(row.expected)))
  const given = tally(rows.flatMap((row) => namesOf(row.given)))
  const right = tally(
    rows.flatMap(({ pairs }) => pairs.flatMap(([one, other]) => (one.key === other.key ? [one.name] : []))),
  )
  const answers = tally(rows.flatMap((row) => [...new Set(namesOf(row.expected))]))
  const scores = [...new Set([...expected.keys(), ...given.keys()])].map((name) => {
    const [shared, wanted, offered] = [right.get(name) ?? 0, expected.get(name) ?? 0, given.get(name) ?? 0]
    return {
      name,
      rows: answers.get(name) ?? 0,
      precision: shared / Math.max(offered, 1),
      recall: shared / Math.max(wanted, 1),
      f1: f1(shared, wanted, offered),
    }
  })
  return scores.sort((one, other) => one.f1 - other.f1 || other.rows - one.rows || byText(one.name, other.name))
}

function confusions(rows: readonly ComparedRow[]): Confusion[] {
  const mistakes = rows.flatMap(({ pairs }) => {
    const wrong = pairs.filter(([one, other]) => one.key !== other.key)
    return [...new Set(wrong.map(([one, other]) => JSON.stringify([one.shown, other.shown])))]
  })
  return [...tally(mistakes)]
    .sort(([one, oneRows], [other, otherRows]) => otherRows - oneRows || byText(one, other))
    .slice(0, MAX_CONFUSIONS)
    .map(([pair, rows]) => {
      const [answer, reply] = JSON.parse(pair) as [string, string]
      return { answer, reply, rows }
    })
}

/**
 * Scores each label, JSON field or choice of tool, worst first, and lists the `MAX_CONFUSIONS` commonest confusions. A
 * class that only replies have is listed with 0 rows. A tool's score ignores its arguments.
 */
export function classReport(kind: TaskKind, rows: readonly AnsweredRow[]): Pick<Results, 'classes' | 'confusions'> {
  const read = claimReaders[kind]
  const compared = read ? rows.map(({ answer, reply }) => compare(read(answer), read(reply))) : []
  return { classes: classScores(compared), confusions: confusions(compared) }
}

/** The leaves in which a reply differs from a JSON answer, each under the name of its field's class. */
export function differingFields({ answer, reply }: AnsweredRow): NonNullable<ScoredRow['fields']> {
  const byPath = ({ content }: Message) =>
    new Map(leavesOfText(content)?.map((leaf) => [JSON.stringify(leaf.path), leaf]))
  const [expected, given] = [byPath(answer), byPath(reply)]
  return [...new Map([...expected, ...given])].flatMap(([path, leaf]) => {
    const [one, other] = [expected.get(path)?.value, given.get(path)?.value]
    return one === other ? [] : [{ field: fieldName(leaf), answer: one, reply: other }]
  })
}

/** The mean score of the rows that each threshold keeps, from the lowest. A threshold that keeps none is left out. */
export function coverageCurve(rows: readonly { confidence: number; score: number }[]): CoveragePoint[] {
  return THRESHOLDS.flatMap((threshold) => {
    const scores = rows.filter(({ confidence }) => confidence >= threshold).map(({ score }) => score)
    const sum = scores.reduce((total, score) => total + score, 0)
    return scores.length > 0 ? [{ threshold, kept: scores.length / rows.length, accuracy: sum / scores.length }] : []
  })
}
