import { Ajv2020 } from 'ajv/dist/2020'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { copyingFrom } from '../../../src-main/formats/grammar/copy'
import { jsonValue } from '../../../src-main/formats/grammar/json'
import { readRules, unenforcedKeywords } from '../../../src-main/formats/grammar/schema'
import { after, bytesOf, END, type State } from '../../../src-main/formats/grammar/state'
import { type JsonObject, spacedJson } from '../../../src-main/formats/json'
import { Random } from '../../../src-main/formats/random'

const startOf = (schema: object) => jsonValue(readRules(schema as JsonObject).rule, END)
const accepts = (schema: object, text: string) => after(startOf(schema), bytesOf(text))?.closing() === ''

const text = { type: 'string' }
const slots = { type: 'object', properties: { intent: { enum: ['play', 'café'] }, city: text, año: text } }
const order = { ...slots, required: ['intent'] }
const tree = { type: 'object', properties: { next: { anyOf: [{ $ref: '#' }, { type: 'null' }] } }, required: ['next'] }
const tagged = (tag: string, more = {}) => ({
  type: 'object',
  properties: { tag: { const: tag }, ...more },
  required: ['tag', ...Object.keys(more)],
})

const schemas: Record<string, object> = {
  anything: {},
  order,
  tree,
  map: { type: 'object', properties: { x: { type: 'boolean' } }, additionalProperties: text, required: ['x', 'y'] },
  lengths: { type: 'array', items: { type: 'string', minLength: 2, maxLength: 3 }, minItems: 2, maxItems: 3 },
  tuple: { type: 'array', prefixItems: [{ type: 'null' }, { enum: [1, 12, [1, 2]] }], items: false, minItems: 1 },
  integers: { type: 'array', items: { type: 'integer', minimum: -15, exclusiveMaximum: 120 }, minItems: 3 },
  years: { type: 'integer', minimum: 1987, maximum: 2013 },
  shares: { type: 'array', items: { type: 'number', exclusiveMinimum: 0, maximum: 0.75 }, minItems: 2 },
  union: { oneOf: [tagged('a', { n: { type: ['integer', 'null'] } }), tagged('b', { n: text }), text] },
  code: { type: 'string', pattern: '^(a*)*[b"\\n]{1,2}(-\\d+)?$|^x$', minLength: 3, maxLength: 6 },
  date: z.toJSONSchema(z.iso.date()),
  both: { allOf: [{ $ref: '#/$defs/a~1b' }, { required: ['city'] }], $defs: { 'a/b': order } },
}

test.each([
  '{"intent": "play", "city": "Oslo"}',
  '{"city":"Oslo","intent":"play"}',
  '{\n    "año" : "\\"é\\u00e9\\ud83d\\ude00😀",\r\n    "intent": "café"\n}',
  '{"a\\u00f1o": "", "intent": "caf\\u00e9"}',
])('keys may come in any order, with any usual spacing and escapes: %s', (reply) => {
  expect(accepts(order, reply)).toBe(true)
})

test.each([
  ['an unknown key', order, '{"intent": "play", "town": "Oslo"}'],
  ['a repeated key', order, '{"intent": "play", "city": "a", "city": "b"}'],
  ['a repeated key in another spelling', { type: 'object' }, '{"a": 1, "\\u0061": 2}'],
  ['a missing key', order, '{"city": "Oslo"}'],
  ['a value outside its list', order, '{"intent": "stop"}'],
  ['a last comma', order, '{"intent": "play",}'],
  ['endless white space', order, `{${' '.repeat(50)}"intent": "play"}`],
  ['endless lines', order, '{\n\n\n"intent": "play"}'],
  ['half of a surrogate pair', text, '"\\ud83d"'],
  ['a bare line break', text, '"\n"'],
  ['a leading zero', { type: 'number' }, '01'],
  ['a fraction for an integer', { type: 'integer' }, '1.5'],
  ['a number that overflows', { type: 'number' }, '1e999'],
])('%s is refused', (_, schema, reply) => {
  expect(accepts(schema, reply)).toBe(false)
})

test('any JSON is accepted as Python and JavaScript write it', () => {
  const numbers = fc.oneof(fc.integer(), fc.double({ min: 1e-30, max: 1e30, noNaN: true }))
  const values = fc.anything({ maxDepth: 3, values: [numbers, fc.string({ unit: 'binary' }), fc.constant(null)] })
  const property = fc.property(values, (value) => {
    const plain = JSON.parse(JSON.stringify(value))
    const texts = [JSON.stringify(plain), JSON.stringify(plain, null, 4), spacedJson(plain)]
    expect(texts.filter((each) => !accepts({}, each))).toEqual([])
  })
  fc.assert(property, { seed: 1, numRuns: 100 })
})

test.each([
  [{ type: 'integer', minimum: -15, exclusiveMaximum: 120 }, 1],
  [{ type: 'integer', minimum: 87, maximum: 113 }, 1],
  [{ type: 'integer', exclusiveMinimum: -113.5, maximum: -7 }, 1],
  [{ type: 'number', exclusiveMinimum: 0, maximum: 0.75 }, 100],
  [{ type: 'number', minimum: -1.05, exclusiveMaximum: -0.3 }, 100],
])('exactly the numbers within %j are accepted', (schema, divisor) => {
  const [start, validate] = [startOf(schema), new Ajv2020().compile(schema)]
  const numbers = Array.from({ length: 301 }, (_, index) => (index - 150) / divisor)
  const accepted = numbers.filter((value) => after(start, String(value))?.closing() === '')
  expect(accepted).toEqual(numbers.filter((value) => validate(value)))
})

test.each(Object.entries(schemas))('a random walk through %s can be closed anywhere, and is valid', (name, schema) => {
  const validate = new Ajv2020({ strict: false, validateFormats: false }).compile(schema)
  const random = new Random(0, name)
  const bytes = [...'{}[]""",,:: \n\\\\\\udD-.eE0123456789abcfilnoprstxyg\xc3\xa9\xb1\xed\xa0\xf0\x9f\x80\xff\x01']
  const seen = new Set<string>()
  expect(unenforcedKeywords(schema as JsonObject)).toEqual([])
  for (let walk = 0; walk < 25; walk++) {
    let [state, written]: [State | undefined, string] = [startOf(schema), '']
    while (state && written.length < 40) {
      const closing = state.closing()
      expect(after(state, closing)?.closing(), written).toBe('')
      const whole = new TextDecoder('utf-8', { fatal: true }).decode(Buffer.from(written + closing, 'latin1'))
      expect(validate(JSON.parse(whole)), whole).toBe(true)
      seen.add(whole)
      const allowed = bytes.filter((byte) => state!.next(byte))
      const byte = allowed[Math.floor(random.next() * allowed.length)]
      ;[state, written] = [byte === undefined ? undefined : state.next(byte), written + byte]
    }
  }
  expect(seen.size).toBeGreaterThan(10)
})

test.each([
  ['{"kind": "new", "names": ["Visible Wings", "say \\"hi\\"\\n東京"]}', true, true],
  ['{"n\\u0061mes": ["Zo\\u00eb \\ud83d\\ude00", "Zoë", "京"], "deep": {"names": ["free"]}}', true, true],
  ['{"names": ["Vis"]}', true, false],
  ['{"names": ["Vis", "ible "]}', false, true],
  ['{"names": [" Wings"]}', true, false],
  ['{"names": ["visible"]}', false, false],
  ['{"names": ["Visible", "Wings Visible"]}', false, false],
  ['{"names": [""]}', false, false],
])('whether %s copies its names, with whole_words %s, is %s', (reply, whole_words, expected) => {
  const prompt = 'Visible Wings say "hi"\n東京の Zoë 😀'
  const start = copyingFrom(prompt, { paths: [['names', null]], whole_words }, startOf({}))
  expect(after(start, bytesOf(reply))?.closing() === '').toBe(expected)
})

test.each([
  ['date', z.iso.date(), '2024-02-29', '2023-02-29'],
  ['date-time', z.iso.datetime({ offset: true }), '2024-05-01T09:30:00.25+02:00', '2024-05-01T09:30:00'],
  ['uuid', z.uuid(), '123e4567-e89b-42d3-a456-426614174000', '123e4567-e89b-42d3-a456-42661417400'],
  ['email', z.email(), "o'neil.b+tag@mail-1.example.org", 'a..b@example.org'],
  ['ipv4', z.ipv4(), '192.0.2.255', '192.0.2.256'],
  ['time', undefined, '23:59:00Z', '24:00:00Z'],
])('a %s is enforced, by its format alone and with the pattern that Zod adds', (format, type, valid, invalid) => {
  for (const schema of [{ type: 'string', format }, ...(type ? [z.toJSONSchema(type)] : [])]) {
    expect(unenforcedKeywords(schema as JsonObject)).toEqual([])
    expect([valid, invalid].map((value) => accepts(schema, JSON.stringify(value)))).toEqual([true, false])
  }
})

test.each([
  'a$',
  '^.+$',
  '^[^,]$',
  '^é$',
  '^\\p{L}$',
  '^(?=a)\\w$',
  '^(a)\\1$',
  '('.repeat(800),
  '^a{99999999}$',
  '^[ab]*a[ab]{30}$',
])('pattern %# is named as not enforced', (pattern) => {
  expect(unenforcedKeywords({ type: 'string', pattern })).toEqual(['pattern at #'])
})

test('a value cannot nest deeper than can be parsed', () => {
  expect(after(startOf({}), '['.repeat(30))).toBeDefined()
  expect(after(startOf({}), '['.repeat(64))).toBeUndefined()
})

test('each keyword that is not enforced is named with its place', () => {
  const properties = {
    id: { type: 'string', pattern: '^a', format: 'uuid', title: 'Id', description: 'Its id.' },
    link: { type: 'string', format: 'uri' },
    step: { enum: [1, 2], minimum: 2 },
    size: { oneOf: [{ type: 'integer' }, { type: 'number' }] },
    tags: { type: 'array', uniqueItems: true, misspelt: 1 },
  }
  expect(unenforcedKeywords({ $schema: 'draft', type: 'object', properties })).toEqual([
    'pattern at #/properties/id',
    'format at #/properties/id',
    'format at #/properties/link',
    'minimum at #/properties/step',
    'oneOf at #/properties/size',
    'uniqueItems at #/properties/tags',
    'misspelt at #/properties/tags',
  ])
})

const nested = (depth: number): object => (depth === 0 ? text : { items: nested(depth - 1) })
const doubling = { allOf: Array.from({ length: 30 }, () => ({ anyOf: [{}, {}] })) }

test.each([
  [{ type: 'text' }, 'has a bad "type" at #'],
  [{ properties: { a: { minLength: -1 } } }, 'has a bad "minLength" at #/properties/a'],
  [{ $ref: 'other.json' }, 'refers to other.json'],
  [{ $ref: '#/constructor' }, 'not a part of it'],
  [{ anyOf: [{ $ref: '#' }] }, 'defines # as itself'],
  [{ type: 'object', properties: { a: { $ref: '#' } }, required: ['a'] }, 'allows no value'],
  [{ type: 'integer', minimum: 1.2, maximum: 1.8 }, 'allows no value'],
  [{ type: 'array', minItems: 1e9 }, 'allows no value of up to 20000 bytes'],
  [nested(70), 'nested more than 64 levels'],
  [{ description: 'x'.repeat(200_000) }, 'more than 200000 characters'],
  [doubling, 'more than 20000 parts'],
])('schema %# is refused with its fault', (schema, fault) => {
  expect(() => readRules(schema as JsonObject)).toThrow(
    expect.objectContaining({ code: 'bad_request', message: expect.stringContaining(fault) }),
  )
})
