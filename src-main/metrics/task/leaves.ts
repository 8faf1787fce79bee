/** Reads JSON as a set of leaves, so that values compare by structure and not by how they were written. */
import { type Json, MAX_JSON_NESTING } from '../../formats/json'

/** A value with nothing inside it, and where it is. An empty list or object is a leaf too. */
export interface Leaf {
  /** The keys and list positions that lead to it. */
  path: (string | number)[]
  /** The value, as JSON. */
  value: string
}

const childrenOf = (value: Json): [string | number, Json][] =>
  Array.isArray(value) ? [...value.entries()] : typeof value === 'object' && value ? Object.entries(value) : []

const fitsIn = (value: Json, levels: number): boolean =>
  childrenOf(value).every(([, child]) => levels > 0 && fitsIn(child, levels - 1))

/**
 * Parses JSON as a program that reads the reply would, so a code fence or a trailing comma makes it invalid. Returns
 * undefined for invalid JSON, and for any that is nested more than `MAX_JSON_NESTING` levels deep.
 */
export function strictJson(text: string): Json | undefined {
  try {
    const value = JSON.parse(text) as Json
    return fitsIn(value, MAX_JSON_NESTING) ? value : undefined
  } catch {
    return undefined
  }
}

/** The inside of a text that is one Markdown code block. Any other text is returned as it is. */
export function unfenced(text: string): string {
  return /^```(?:[a-z]\w*(?=[\s[{]))?([^]*)```$/i.exec(text.trim())?.[1] ?? text
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g
/** Marks a string that stands for a whole number. It is a Unicode noncharacter, which text does not hold. */
const DIGITS = '\ufdd0'

/** The leaves of a JSON text, in a code block or not. Returns undefined if it is not JSON. */
export function leavesOfText(written: string): Leaf[] | undefined {
  const text = unfenced(written)
  if (strictJson(text) === undefined) return undefined
  // Two long ids that differ could round to the same double, so their digits are kept.
  const exact = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${DIGITS}${token}"` : token,
  )
  return leavesOf(JSON.parse(exact) as Json)
}

export function leavesOf(value: Json, path: Leaf['path'] = []): Leaf[] {
  const children = childrenOf(value)
  if (children.length > 0) return children.flatMap(([key, child]) => leavesOf(child, [...path, key]))
  const isDigits = typeof value === 'string' && value.startsWith(DIGITS)
  return [{ path, value: isDigits ? value.slice(DIGITS.length) : JSON.stringify(value) }]
}

/** A text that two leaves share only if their paths and their values are equal. */
export const leafKey = ({ path, value }: Leaf) => JSON.stringify(path) + value

/** A text that two values share only if they are equal, whatever the order of their keys. */
export const structureKey = (leaves: readonly Leaf[]) => leaves.map(leafKey).sort().join('\n')
