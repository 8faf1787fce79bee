import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import type { Action } from '../../../src-main/contract/workers/sampler'
import { Random } from '../../../src-main/formats/random'
import { writeAdapter } from '../../../src-main/models/adapters/adapter-file'
import { LanguageModel } from '../../../src-main/models/language-model'
import { Actor } from '../../../src-main/sampling/actor'
import { Distribution } from '../../../src-main/sampling/distribution'
import { schemaGrammar, toolGrammar } from '../../../src-main/sampling/gbnf'
import { Grammar } from '../../../src-main/sampling/grammar'
import { plainCall } from '../../../src-main/tokenization/plain-tools'
import { temporaryFolder } from '../../support/app'
import { portablePath, randomAdapter } from '../../support/engine'
import { mismatch } from '../../support/mismatch'
import { tinyModel } from '../../support/models'

const folder = temporaryFolder()
const model = await LanguageModel.load(await tinyModel(), portablePath.options)
const [older, newer] = [join(folder.path, 'older.gguf'), join(folder.path, 'newer.gguf')]
await writeAdapter(older, model, randomAdapter(model, 1))
await writeAdapter(newer, model, randomAdapter(model, 2))
const settings = {
  model: await tinyModel(),
  device: 'cpu',
  kernels: 'auto',
  adapter: newer,
  seed: 0,
  temperature: 1,
  grammar: true,
  max_new_tokens: 16,
  max_length: 128,
} as const
const actor = await Actor.open(settings)
afterAll(() => {
  actor[Symbol.dispose]()
  model[Symbol.dispose]()
  folder[Symbol.dispose]()
})

const situations = (count: number, more = {}, content = (index: number) => `Say ${index % 3}`) =>
  Array.from({ length: count }, (_, index) => ({
    messages: [{ role: 'user' as const, content: content(index) }],
    draw: `${index}`,
    ...more,
  }))
const act = (given, changes = {}) => actor.act(given, { ...settings, ...changes }) as Promise<Action[]>
const actionSchema = { type: 'object', properties: { a: { enum: [1, 2] } }, required: ['a'] }

test.each([
  [0.6, {}],
  [1, {}],
  [0.6, { actionSchema }],
  [1, { actionSchema }],
])(
  'sampler and trainer agree on log-probabilities only with the same adapter and temperature (%d, %o)',
  async (temperature, more) => {
    // This fills the KV cache with the same prompts under the older adapter. The next call must not reuse them.
    const stale = await act(situations(12, more), { temperature, adapter: older })
    const fresh = await act(situations(12, more), { temperature })
    expect(await mismatch(model, newer, temperature, fresh)).toBeLessThan(0.005)
    expect(await mismatch(model, newer, temperature, stale)).toBeGreaterThan(0.05)
    expect(await mismatch(model, newer, 1.6 - temperature, fresh)).toBeGreaterThan(0.05)
  },
)

test('a reply is the same alone, in a group, and on a cache that holds its earlier turn', async () => {
  const group = situations(32, {}, (index) => `Say ${index % 2}`)
  const together = await act(group, { temperature: 0.3 })
  expect(new Set(together.map(({ text }) => text)).size).toBeGreaterThan(4)
  const next = group.map((situation, index) => ({
    ...situation,
    messages: [
      ...situation.messages,
      { role: 'assistant', content: together[index]!.text },
      { role: 'user', content: 'More' },
    ],
  }))
  const cached = await act(next)
  expect(await mismatch(model, newer, 1, cached)).toBeLessThan(0.005)
  for (const index of [0, 13, 31]) {
    actor.context.clear()
    expect((await act([group[index]], { temperature: 0.3 }))[0]!.tokens).toEqual(together[index]!.tokens)
  }
})

test('prompts that overflow the cache are sampled in batches, and only one that is too long is refused', async () => {
  const actions = await act(situations(32, {}, (index) => `${index}`.padEnd(index === 5 ? 400 : 85, '~')))
  expect(actions.splice(5, 1)).toEqual([{ refused: expect.stringContaining('max_length'), tooLong: true }])
  expect(actions.flatMap(({ prompt }) => prompt).length).toBeGreaterThan(2 * actor.context.size.cells)
  expect(await mismatch(model, newer, 1, actions)).toBeLessThan(0.005)
})

test('a grammar makes a random model keep to its schema', async () => {
  const faults = async (grammar: boolean) =>
    (await act(situations(16, { actionSchema }), { grammar })).filter(({ fault }) => fault).length
  expect([await faults(true), await faults(false)]).toEqual([0, 16])
})

test('draws follow the distribution at its temperature', () => {
  const distribution = new Distribution(Float32Array.of(0, 1, -Infinity, 0.5), 0.5)
  const random = new Random(0, 'draws')
  const counts = [0, 0, 0, 0]
  for (let draw = 0; draw < 20_000; draw++) counts[distribution.draw(random.next())]!++
  const total = 1 + Math.E ** 2 + Math.E
  ;[1, Math.E ** 2, 0, Math.E].forEach((weight, token) => {
    expect(Math.exp(distribution.logProbability(token))).toBeCloseTo(weight / total, 6)
    expect(counts[token]! / 20_000).toBeCloseTo(weight / total, 1.7)
  })
})

const letters = new Map(Array.from({ length: 352 }, (_, token) => [actor.context.textOf([token]), token]))

function accepts(text: string, grammar: string): boolean {
  using state = Grammar.parse(actor.context.vocabulary, grammar)
  return (
    [...text].every((letter) => state.allows(letters.get(letter)!) && (state.accept(letters.get(letter)!), true)) &&
    state.allows(letters.get('<|im_end|>')!)
  )
}

const optional = { properties: { a: { type: 'integer' }, b: { type: ['string', 'null'] }, c: { type: 'boolean' } } }
const tree = { type: 'object', properties: { kids: { type: 'array', items: { $ref: '#' } } }, required: ['kids'] }

test.each([
  [
    optional,
    ['{}', '{"b": null}', '{"a":-3,"c": true}', '{"b": "x\\n"}'],
    ['{"a": 1.5}', '{,"b": null}', '{"z": 1}', '{} '],
  ],
  [{ ...optional, required: ['b'] }, ['{"b": ""}', '{"a": 0, "b": "", "c": false}'], ['{}', '{"a": 1}']],
  [tree, ['{"kids": []}', '{"kids": [{"kids": []}, {"kids": []}]}'], ['{"kids": [1]}']],
  [{ anyOf: [{ const: 'a"b' }, { type: 'number' }] }, ['"a\\"b"', '1e3'], ['"a"', '01']],
  [{}, ['[1, {"a": null}]'], ['[1,']],
])('the grammar of %j', (schema, good, bad) => {
  const grammar = schemaGrammar(schema)
  expect([...good, ...bad].filter((text) => accepts(text, grammar))).toEqual(good)
})

test('a schema that is only itself is refused', () => {
  expect(() => accepts('1', schemaGrammar({ $ref: '#' }))).toThrow('cannot be made into a grammar')
})

test('the grammar of tools takes a whole call or an answer in words, but never a broken call', () => {
  const tools = [{ type: 'function' as const, function: { name: 'f', parameters: optional } }]
  const plain = ['{"name": "f", "arguments": {"a": 1}}', 'It is {7}.', '{"name": "g", "arguments": {}}', '{', '']
  expect(plain.map((text) => accepts(text, toolGrammar(tools, plainCall)))).toEqual([true, true, false, false, false])
  const shape = { before: '<call>\n', between: ' ', after: '</call>' }
  const wrapped = ['<call>\nf {}</call>', '<think>so', '{x', '<call>\ng {}</call>']
  expect(wrapped.map((text) => accepts(text, toolGrammar(tools, shape)))).toEqual([true, true, true, false])
})

test('bare prompts get a smaller cache, in which they draw the same replies', async () => {
  using bare = await Actor.open({ ...settings, prompts_only: true })
  expect([bare.context.size.cells, actor.context.size.cells]).toEqual([128 + 16 * 16, 2 * 128 + 32 * 16])
  const tokensOf = (actions: Action[]) => actions.map(({ tokens }) => tokens)
  expect(tokensOf((await bare.act(situations(16), settings)) as Action[])).toEqual(tokensOf(await act(situations(16))))
})
