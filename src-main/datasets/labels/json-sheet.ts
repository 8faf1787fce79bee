/** Recognises a sheet of texts and the JSON to extract from each, when the names of its columns fit no shape. */
import { isObject, type Json } from '../../formats/json'
import { quoted } from '../../formats/row-problem'
import { suggestedBy } from '../accounting/names'
import type { Cells } from '../files/format'
import { isBlank } from '../shapes/cell'
import { columnsOf, type Surveyor, TRIAL_ROWS, tryReading } from '../surveying'
import { Profile } from './profile'
import { isLeftToUs, isNamedOtherwise, MAX_COLUMNS, orAsText, takenAs } from './surveyors'

/** The shares of a column's values that must be JSON objects, and that must quote their row's text. */
const [MIN_OBJECTS, MIN_QUOTING] = [0.9, 0.5]
/** A JSON string of three characters or more that is a value, and not a key. */
const STRING_VALUE = /[:,[]\s*"([^"\\]{3,})"(?!\s*:)/g

const valueIn = (cells: Cells, name: string) => cells.find(({ column }) => column === name)?.value

function asObjectText(value: Json | undefined): string | undefined {
  if (isObject(value)) return JSON.stringify(value)
  return typeof value === 'string' && /^\s*\{\s*".*\}\s*$/s.test(value) ? value : undefined
}

export const jsonSheet: Surveyor = (sample, source, name) => {
  const names = columnsOf(sample, source)
  if (!isLeftToUs(source) || names.length > MAX_COLUMNS || isNamedOtherwise(names)) return undefined
  const rows = sample.slice(0, TRIAL_ROWS)
  const [trial] = tryReading(rows, source)
  if (trial && !('text' in trial.row)) return undefined

  const content = names.filter((column) => !suggestedBy(column)('metadata') && !/^meta(data)?$/i.test(column))
  const [answer, ...rivals] = content.filter((column) => {
    const values = rows.map((cells) => valueIn(cells, column)).filter((value) => !isBlank(value))
    return values.length > 0 && values.filter(asObjectText).length >= MIN_OBJECTS * values.length
  })
  const [prompt, ...others] = content.filter((column) => column !== answer && new Profile(column, rows).isWritten)
  if (answer === undefined || prompt === undefined || rivals.length + others.length > 0) return undefined

  // A corpus may keep facts about each document as JSON. Those seldom repeat the document's own words.
  const quoting = rows.filter((cells) => {
    const [text, json = ''] = [valueIn(cells, prompt), asObjectText(valueIn(cells, answer))]
    return typeof text === 'string' && [...json.matchAll(STRING_VALUE)].some(([, value]) => text.includes(value!))
  })
  if (!suggestedBy(answer)('answer') && quoting.length < MIN_QUOTING * rows.length) return undefined
  return {
    implied: { map: { prompt, answer } },
    note: takenAs(name, quoted(prompt), answer) + (trial ? orAsText(prompt) : ''),
  }
}
