/** Finds the strings of JSON answers that are copied from their prompts, as in extracting names or filling slots. */
import type { CopiedFields } from '../../contract/copied-fields'
import { isObject, type Json } from '../../formats/json'
import { holdsWords } from '../../formats/words'

/** Bounds on what is kept. A field beyond them is not taken as copied. */
const KEPT = { fields: 2000, depth: 12, characters: 200 }
/** A field is copied if it has this many values, and no more than this share of them is missing from their prompts. */
const EVIDENCE = { values: 20, missing: 0.01 }
/** Beside such a field, a rarer one is copied too if it has this many values, and none is missing. */
const MIN_RARE_VALUES = 3

interface Field {
  path: CopiedFields['paths'][number]
  values: number
  /** How many values their prompts do not hold, and how many they hold only as a part of a word. */
  missing: number
  partial: number
}

export class CopyInference {
  private readonly fields = new Map<string, Field>()

  /** Adds an answer, and the text of its prompt. */
  add(value: Json, prompt: string, path: Field['path'] = []): void {
    if (path.length > KEPT.depth) return
    if (Array.isArray(value)) for (const item of value) this.add(item, prompt, [...path, null])
    if (isObject(value)) for (const [key, item] of Object.entries(value)) this.add(item, prompt, [...path, key])
    if (typeof value !== 'string') return

    const name = JSON.stringify(path)
    if (!this.fields.has(name) && this.fields.size < KEPT.fields && name.length <= KEPT.characters) {
      this.fields.set(name, { path, values: 0, missing: 0, partial: 0 })
    }
    const field = this.fields.get(name)
    if (!field) return
    field.values++
    if (value === '' || !prompt.includes(value)) field.missing++
    else if (!holdsWords(prompt, value)) field.partial++
  }

  /** It is undefined if no field is copied. */
  get copied(): CopiedFields | undefined {
    const found = [...this.fields.values()].filter(
      ({ values, missing }) => values >= MIN_RARE_VALUES && missing <= EVIDENCE.missing * values,
    )
    if (!found.some(({ values }) => values >= EVIDENCE.values)) return undefined
    return {
      paths: found.map(({ path }) => path),
      whole_words: found.every(({ values, missing, partial }) => missing + partial <= EVIDENCE.missing * values),
    }
  }
}
