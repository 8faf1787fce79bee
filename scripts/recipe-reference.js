/**
 * Generates the two tables of docs/recipe.md from the recipe's schema. `npm run docs` runs it, and a test checks that
 * the page is up to date.
 */
import { readFileSync, writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { createJiti } from 'jiti'
import { z } from 'zod'

const jiti = createJiti(import.meta.url)
/** @type {typeof import('../src-main/contract/recipe')} */
const { Recipe } = await jiti.import('../src-main/contract/recipe.ts')
/** @type {typeof import('../src-main/contract/recipe-defaults')} */
const { specialDefaults } = await jiti.import('../src-main/contract/recipe-defaults.ts')

const code = (/** @type {unknown} */ value) => `\`${String(value)}\``
/** @type {Record<string, string>} */
const plainTypes = { string: 'text', boolean: '`true`, `false`', object: 'map', array: 'list' }

/** @param {z.core.JSONSchema.JSONSchema} field @returns {string} */
function describeValues({ enum: choices, type, minimum, exclusiveMinimum, maximum = Infinity, anyOf }) {
  const word = anyOf?.[1]?.const
  if (word) return `${describeValues(anyOf[0] ?? {})}, or ${code(word)}`
  if (choices) return choices.map(code).join(', ')
  if (type !== 'number' && type !== 'integer') return plainTypes[String(type)] ?? 'text or a number'
  if (minimum === undefined && exclusiveMinimum === undefined) return 'a number'
  const isBounded = maximum < Number.MAX_SAFE_INTEGER
  const from =
    exclusiveMinimum === undefined ? `from ${minimum}` : `above ${exclusiveMinimum}${isBounded ? ', up' : ''}`
  return `${type === 'integer' ? 'whole, ' : ''}${from}${isBounded ? ` to ${maximum}` : ''}`
}

/** @param {object} fields */
const describeFields = (fields) =>
  Object.entries(fields)
    .map(([key, value]) => code(`${key}: ${[value].flat().join(' or ')}`))
    .join(', ')

const { properties, required } = z.toJSONSchema(Recipe, { io: 'input' })
export const tables = [
  Object.entries(/** @type {Record<string, z.core.JSONSchema.JSONSchema>} */ (properties)).map(([key, field]) => [
    code(key),
    required?.includes(key) ? 'required' : field.default === undefined ? '' : code(field.default),
    describeValues(field),
    field.description,
  ]),
  specialDefaults.map((row) => row.map(describeFields)),
]

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const page = new URL('../docs/recipe.md', import.meta.url)
  const written = tables.map((rows) => rows.map((cells) => `| ${cells.join(' | ')} |\n`).join(''))
  writeFileSync(
    page,
    readFileSync(page, 'utf8').replace(/(^\| `.*\n)+/gm, () => written.shift() ?? ''),
  )
}
