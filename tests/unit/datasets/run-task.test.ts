/** The task that a run finds in its data, and the rows that it holds out. */
import { readFileSync } from 'node:fs'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { chooseByClass } from '../../../src-main/datasets/task/by-class'
import type { TaskOptions } from '../../../src-main/datasets/task/run-task'
import { SchemaInference } from '../../../src-main/datasets/task/schema'
import { inspect } from '../../../src-main/datasets/inspect'
import { report } from '../../../src-main/datasets/report'
import { tokenize, type TokenizeJob } from '../../../src-main/datasets/tokenize'
import type { Json } from '../../../src-main/formats/json'
import { schemaViolation } from '../../../src-main/formats/json-schema'
import { readExamples, readSchema } from '../../../src-main/services/tasks/files'
import { Encoder } from '../../../src-main/tokenization/encoder'
import { letters } from './letters'
import { jsonLines } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const encoder = new Encoder(letters(undefined).vocabulary)
const range = (length: number) => [...Array(length).keys()]
const answered = (answers: string[]) => answers.map((answer, row) => ({ prompt: `Text ${row}`, answer }))

let jobs = 0
async function prepare(rows: unknown[], changes: Partial<TokenizeJob> = {}, options: Partial<TaskOptions> = {}) {
  const path = file(`${++jobs}/rows.jsonl`, jsonLines(rows))
  const task = { rowsOut: file(`${jobs}/held`), keysOut: file(`${jobs}/keys`), ...options }
  const outputs = { trainOut: file(`${jobs}/train`), evalOut: file(`${jobs}/eval`), task }
  const job = { encoder, method: 'sft', data: { path }, evalFraction: 0, maxLength: 999, seed: 0, ...outputs } as const
  const made = await tokenize({ ...job, ...changes })
  return { ...made, task: made.task!, held: await readExamples(task.rowsOut), keysOut: task.keysOut, path }
}

test.each<[string, string, string[]]>([
  ['labels', 'two words', range(8).map((row) => ['spam', 'ham'][row % 2]!)],
  ['labels', 'digits', range(40).map((row) => String(row % 5))],
  ['labels', 'true and false', ['true', 'false', 'true', 'true']],
  ['labels', 'hundreds of codes', range(900).map((row) => `code_${row % 300}`)],
  ['number', 'sums that often repeat', range(300).map((row) => String(row % 40))],
  ['number', 'amounts', ['$1,200.50', '-3', '45%', '1/2']],
  ['json', 'few distinct objects', range(8).map((row) => `{"good": ${row % 2 === 0}}`)],
  ['json', 'fenced objects', range(3).map((row) => `\`\`\`json\n{"n": ${row}}\n\`\`\``)],
  ['short', 'names', ['Paris', 'New York', '北京', 'Lima']],
  ['short', 'one answer', ['Yes', 'Yes', 'Yes', 'Yes']],
  ['short', 'labels after reasoning', range(8).map((row) => `<think>So ${row}.</think>${['a', 'b'][row % 2]}`)],
  ['text', 'sentences', range(4).map((row) => `It will reach you in about ${row} working days.`)],
  ['text', 'Chinese sentences', range(4).map((row) => `您的银行卡将在${row}个工作日内寄到您登记的地址。`)],
])('the task is %s when the answers are %s', async (kind, _, answers) => {
  expect((await inspect({ path: file('kind.jsonl', jsonLines(answered(answers))) })).task!.kind).toBe(kind)
})

test('a conversation is scored on its last trained reply, or on its last call, with its system prompt', async () => {
  const turn = (role: string, content: string, more = {}) => ({ role, content, ...more })
  const opening = [
    turn('system', 'Be brief.'),
    turn('user', 'One\u2028'),
    turn('assistant', 'Two'),
    turn('user', 'Three'),
  ]
  const messages = [
    ...opening,
    turn('assistant', '<think>Hm.</think>Four'),
    turn('user', '5'),
    turn('assistant', '6', { weight: 0 }),
  ]
  expect((await prepare([{ messages }], {}, { everyRow: true })).held).toEqual([
    { messages: opening, answer: turn('assistant', 'Four', { reasoning_content: 'Hm.' }), place: { row: 1, line: 1 } },
  ])

  const tool_calls = [{ type: 'function', function: { name: 'add', arguments: { a: 1 } } }]
  const calling = [...opening, turn('assistant', '', { tool_calls }), turn('tool', '2'), turn('assistant', 'It is 2.')]
  const { task, held } = await prepare([{ messages: calling }], {}, { everyRow: true })
  expect([task.kind, held[0]!.answer.tool_calls]).toEqual(['tool_calls', tool_calls])
})

test.each([
  [
    { instruction: 'a', output: 'c', input: 'b', System: 's' },
    { prompt: ['instruction', 'input'], system: ['System'], answer: ['output'] },
  ],
  [
    { question: 'a', choices: ['x', 'y'], answer: 'B' },
    { prompt: ['question'], options: ['choices'], answer: ['answer'] },
  ],
  [
    { id: 1, Text: 'a', Label: 'b' },
    { prompt: ['Text'], answer: ['Label'] },
  ],
])('the columns of %j are recorded', async (row, columns) => {
  expect((await prepare([row])).task.columns).toEqual(columns)
})

describe('labels', () => {
  const sizes = { many: 40, some: 20, few: 10, lone: 1 }
  const rows = answered(Object.entries(sizes).flatMap(([label, size]) => Array<string>(size).fill(label)))

  test('are held out by class, and the task describes only the training rows', async () => {
    const { task, held, warnings, path } = await prepare(rows, { evalFraction: 0.2 })
    expect(task.labels!.map(({ rows }) => rows)).toEqual([32, 16, 8, 1])
    expect(held.map(({ place }) => rows[place.row - 1]!.prompt)).toEqual(
      held.map(({ messages }) => messages[0]!.content),
    )
    expect(task.commonest.content).toBe('many')
    const shown = task.shots.map(({ answer }) => answer.content)
    expect([shown.slice(0, 4).sort(), shown.slice(4).sort()]).toEqual([
      Object.keys(sizes).sort(),
      ['few', 'many', 'some'],
    ])
    expect(task.shots.filter((shot) => held.some(({ place }) => place.row === shot.place.row))).toEqual([])
    expect(warnings.at(-1)).toMatch(/^1 label of 4 has fewer than 5 rows.*"lone"/)
    const page = await report({ path }, { fraction: 0.2, seed: 0 }, { encoder, max_length: 999 })
    expect(page.held_out).toBe(held.length)
  })

  test('of one text stay on one side, with a warning', async () => {
    const twice = [...rows, ...rows.map(({ prompt }) => ({ prompt: `${prompt.toUpperCase()}!`, answer: 'some' }))]
    const { held, warnings } = await prepare(twice, { evalFraction: 0.2 })
    const [first, second] = [0, 1].map((half) => held.filter(({ place }) => place.row > rows.length === (half === 1)))
    expect(first!.length).toBe(14)
    expect(second!.map(({ place }) => place.row - rows.length)).toEqual(first!.map(({ place }) => place.row))
    expect(warnings.at(-1)).toMatch(
      /^51 texts have more than one label: "TEXT 0!" is "many" in row 1 and "some" in row 72/,
    )
  })

  test('always keep a row for training, whatever the order of the file', () => {
    const names = ['a', 'b', 'c', 'd']
    const given = fc.array(fc.tuple(fc.nat(25), fc.nat(3)), { minLength: 1, maxLength: 40 })
    const choose = (each: [number, number][], percent: number, seed: number) =>
      chooseByClass(
        each.map(([key]) => key),
        each.map(([, label]) => label),
        names,
        percent / 100,
        seed,
      )
    const property = fc.property(given, fc.integer({ min: 0, max: 50 }), fc.nat(), (each, percent, seed) => {
      const held = choose(each, percent, seed)
      const labelsOf = (some: typeof each) => new Set(some.map(([, label]) => label))
      expect(labelsOf(each.filter(([key]) => !held.has(key)))).toEqual(labelsOf(each))
      expect(choose(each.toReversed(), percent, seed)).toEqual(held)
    })
    fc.assert(property, { seed: 5 })
  })

  test('that were corrected are held out as before, given the keys', async () => {
    const before = await prepare(rows, { evalFraction: 0.2 })
    const heldOutKeys = JSON.parse(readFileSync(before.keysOut, 'utf8'))
    const corrected = rows.map((row, index) => (index % 3 === 0 ? { ...row, answer: 'few' } : row))
    const after = await prepare(corrected, { evalFraction: 0.2, heldOutKeys })
    expect(after.held.map(({ place }) => place)).toEqual(before.held.map(({ place }) => place))
    await expect(prepare(rows, { heldOutKeys: [1] })).rejects.toThrow('No prompt of rows.jsonl was held out')
  })
})

test('a run keeps a sample of a large held-out file, and scoring gets all of it', async () => {
  const rows = answered(range(2100).map(String))
  const whole = await prepare(rows, {}, { everyRow: true })
  const { held, summary, warnings } = await prepare([{ q: 'a', a: 'b' }], { evalData: { path: whole.path } })
  expect([whole.held.length, summary.eval_rows, held.length]).toEqual([2100, 2100, 2000])
  expect(held.at(-1)!.place.row).toBeGreaterThan(2090)
  expect(warnings.at(-1)).toContain('at most 2,000 held-out rows')
})

describe('a schema', () => {
  const orders = range(120).map((row) => {
    const unit = ['kg', 'lb'][row % 2]!
    const answer = {
      intent: ['Buy', 'Sell'][row % 2],
      ...(row % 3 > 0 && { unit, city: `Town ${row}` }),
      count: row % 2,
    }
    return { prompt: `${row} ${unit} for Town ${row}`, answer: JSON.stringify(answer) }
  })

  test('has an enum only for a field with few values that are not copied from the prompts', async () => {
    const { task, warnings } = await prepare([...orders, { prompt: 'Oops', answer: '{"intent": ' }])
    expect(task.schema).toEqual({
      type: 'object',
      properties: {
        intent: { type: 'string', enum: ['Buy', 'Sell'] },
        count: { type: 'number' },
        unit: { type: 'string' },
        city: { type: 'string' },
      },
      required: ['intent', 'count'],
      additionalProperties: false,
    })
    expect(warnings.at(-1)).toContain('not a JSON object or list in 1 training row, first in row 121')
  })

  test('allows new keys where the keys are data', () => {
    const inference = new SchemaInference()
    for (const row of range(30)) inference.add({ [`person ${row}`]: row }, '')
    expect(schemaViolation({ stranger: 1 }, inference.schema, 'it')).toBeNull()
  })

  test('fits every answer that it was inferred from', () => {
    const property = fc.property(fc.array(fc.json({ maxDepth: 3 }), { minLength: 1, maxLength: 25 }), (texts) => {
      const [inference, answers] = [new SchemaInference(), texts.map((text) => ({ field: JSON.parse(text) as Json }))]
      for (const answer of answers) inference.add(answer, '')
      for (const answer of answers) expect(schemaViolation(answer, inference.schema, 'it')).toBeNull()
    })
    fc.assert(property, { seed: 1, numRuns: 25 })
  })

  test('is not inferred from answers in code fences', async () => {
    const { task, warnings } = await prepare(answered(range(3).map((row) => `\`\`\`\n[${row}]\n\`\`\``)))
    expect([task.kind, task.schema, warnings.at(-1)]).toEqual(['json', undefined, expect.stringContaining('fences')])
  })

  test('that is given is used, with a warning for the answers that do not fit it', async () => {
    const schema = await readSchema(file('schema.json', '\ufeff{"type": "object", "required": ["city"]}'))
    const { task, warnings } = await prepare(orders, {}, { schema })
    expect(task.schema).toEqual(schema)
    expect(warnings.at(-1)).toMatch(/in 40 training rows. In row 1, answer must have required property 'city'/)
  })

  test.each(['{"type": ', '[]', '{"intent": "Buy"}', '{"type": "thing"}'])('of %s is refused', async (text) => {
    await expect(readSchema(file('bad.json', text))).rejects.toThrow('cannot be used as a schema')
  })
})
