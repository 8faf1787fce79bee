/** Scores, `predict`, chat, Compare and the API server, on a tiny vision model that is trained to name colours. */
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import OpenAI from 'openai'
import { describe, expect, test, vi } from 'vitest'
import { createClient } from '../../src-main/api/client/client'
import { meanOfRows } from '../../src-main/metrics/task/metric'
import { goodPromptFor } from '../../src-main/services/scores/good-prompt'
import { replyNotes } from '../../src-main/services/scores/results'
import { templateSettingsOfTarget } from '../../src-main/services/targets'
import { readTask } from '../../src-main/services/tasks/files'
import { Predictor } from '../../src-main/services/tasks/predictor'
import { runCli } from '../support/cli'
import { openRuns } from '../support/runs'
import { tinyVision, writePicture } from '../support/vision'

const { app, train, filesOf } = await openRuns()
const client = createClient(app)
const { model, vision } = await tinyVision()
const [QUESTION, colours] = ['Which colour?', ['red', 'blue']]
const at = (name: string) => join(app.folder, name)

async function writeSheet(name: string, rows: [colour: string, label: string][]) {
  const lines = rows.map(async ([colour, label], index) => {
    await writePicture(at(`${name}/${index}.png`), { colour, width: 20 + index, height: name.length + 20 })
    return `${name}/${index}.png,${QUESTION},${label}`
  })
  writeFileSync(at(`${name}.csv`), ['image,question,answer', ...(await Promise.all(lines))].join('\n'))
  return at(`${name}.csv`)
}

const rows = Array.from({ length: 24 }, (_, index): [string, string] => [colours[index % 2]!, colours[index % 2]!])
const data = await writeSheet('train', rows)
const eval_data = await writeSheet('held', [...rows.slice(0, 3), ['blue', 'red']])
const settings = { metrics: null, eval_fraction: null, epochs: 8, batch_size: 6, rank: 8, sample_replies: 2 }
const trained = await train({ model, data, eval_data, ...settings, eval_every: 1000 })
const { run } = trained
const [red, blue] = [await writePicture(at('new/a.png')), await writePicture(at('new/b.png'), { colour: 'blue' })]

test('results and samples keep their pictures', async () => {
  expect([trained.failure, trained.warnings]).toEqual([null, []])
  expect(trained.baselines!.map(({ name }) => name)).toEqual(['untuned', 'prompted', 'commonest'])
  const { results } = await app.call('results.show', { run })
  expect(results!.wrong).toMatchObject([{ prompt: QUESTION, reply: 'blue', pictures: [{ path: at('held/3.png') }] }])
  const sample = { prompt: QUESTION, pictures: [expect.anything()], reply: expect.any(String) }
  expect(trained.samples[0]!.replies).toEqual([sample, sample])
})

test("`eval` asks a folder the run's question, and a judge is said not to see", async () => {
  const sorted = await writePicture(at('sorted/blue/a.png'), { colour: 'blue' })
  await writePicture(at('sorted/red/b.png'))
  const { metrics, loss } = await client.evaluate({ target: run, data: at('sorted'), out: at('scored.json') })
  expect(metrics!.accuracy).toBe(1)
  const lines = ['image,question,answer', `sorted/blue/a.png,${QUESTION},blue`, `sorted/red/b.png,${QUESTION},red`]
  writeFileSync(at('asked.csv'), lines.join('\n'))
  expect(await client.evaluate({ target: run, data: at('asked.csv'), metrics: [] })).toMatchObject({ loss })
  const row = { image: expect.stringContaining('a.png'), prompt: QUESTION, reply: 'blue' }
  expect(JSON.parse(readFileSync(at('scored.json'), 'utf8'))).toContainEqual(expect.objectContaining(row))

  const answer = { role: 'assistant', content: 'blue' } as const
  const examples = [
    { messages: [{ role: 'user' as const, content: '', pictures: [sorted] }], answer, place: { row: 1 } },
  ]
  const judged = { task: (await readTask(filesOf(run).folder))!, examples, metrics: ['judge'], judge: 'tiny' }
  const outcomes = [{ reply: answer, ended: true, confidence: 1 }]
  expect(replyNotes(judged, { outcomes, rows: [], measurements: { judge: meanOfRows([1]) } })).toEqual([
    expect.stringContaining('The judge, tiny, cannot see the pictures'),
  ])
})

test('Compare asks both models about the picture, and saves a choice that reads back', async () => {
  const prompt = [{ role: 'user' as const, content: '', pictures: [blue] }]
  const contenders = [{ target: trained.model_id }, { target: run }]
  const { replies } = await app.call('comparisons.answer', { contenders, prompts: [prompt], max_tokens: 8 })
  expect(replies.map(([reply]) => reply!.text === 'blue')).toEqual([false, true])
  const choices = [{ prompt, chosen: 'blue', rejected: 'red' }]
  const { path } = await app.call('comparisons.save', { choices, name: 'pairs', out: at('pairs.jsonl') })
  expect(await app.call('datasets.inspect', { path })).toMatchObject({ rows: 1, pictures: expect.anything() })
})

test("Compare shows the base model pictures at the run's size", async () => {
  // This run learns nothing, so it must answer as its base model does.
  const idle = await train({
    model,
    data,
    eval_data,
    metrics: null,
    image_size: 96,
    max_steps: 1,
    learning_rate: 1e-12,
  })
  const contenders = [{ target: idle.model_id }, { target: idle.run }]
  const prompts = [[{ role: 'user' as const, content: QUESTION, pictures: [blue] }]]
  const { replies } = await app.call('comparisons.answer', { contenders, prompts, max_tokens: 20 })
  expect(replies[0]).toEqual(replies[1])
  const alone = { target: model, images: [blue.path], prompt: QUESTION, temperature: 0, max_tokens: 20 }
  expect(await client.chat(alone)).not.toEqual(replies[0]![0])

  using opening = vi.spyOn(Predictor, 'open')
  await app.call('comparisons.score', { run: idle.run, contenders, count: 1 })
  expect(opening.mock.calls.map(([, target]) => templateSettingsOfTarget(target).vision!.image_size)).toEqual([96, 96])
})

test('a good prompt has solved pictures only if they are few, and the answers are not labels', async () => {
  const task = (await readTask(filesOf(run).folder))!
  expect(goodPromptFor(task, 8192, vision)).toMatchObject({ shots: [], instruction: expect.stringContaining('blue') })
  const free = { ...task, labels: undefined }
  expect(goodPromptFor(free, 8192, vision).pictureTokens).toBe(2 * 9 * task.shots.length)
  const { shots, pictureTokens } = goodPromptFor(free, 8192, { ...vision, image_size: 288 })
  expect([shots.length, pictureTokens <= 512]).toEqual([2, true])
})

test('`predict` labels a folder', async () => {
  const { preview } = await client.predict({ target: run, data: at('new'), out: at('out.csv') })
  expect(preview.map(({ prediction }) => prediction)).toEqual(colours)
})

test("the API server gives a picture's label and its confidence", async () => {
  const { url, key } = await app.call('api.start', { targets: [run], port: 0 })
  const image_url = { url: `data:image/png;base64,${readFileSync(blue.path, 'base64')}` }
  const messages = [{ role: 'user' as const, content: [{ type: 'image_url' as const, image_url }] }]
  const request = { model: run, messages, confidence: true }
  const { choices } = await new OpenAI({ baseURL: url, apiKey: key }).chat.completions.create(request)
  expect(choices).toMatchObject([{ message: { content: 'blue' }, confidence: expect.any(Number) }])
})

describe('chat', () => {
  test("streams a reply, and asks the run's question of a picture that has no text", async () => {
    const pieces: string[] = []
    const reply = await client.chat(
      { target: run, images: [blue.path], temperature: 0 },
      { onEvent: (event) => event.event === 'text' && pieces.push(event.text) },
    )
    expect([reply, pieces.join('')]).toEqual([{ text: 'blue', stopped: true }, 'blue'])
    const wild = { target: run, images: [red.path], temperature: 5, seed: 1, max_tokens: 20 }
    const usual = await client.chat(wild)
    expect(await client.chat({ ...wild, prompt: QUESTION })).toEqual(usual)
    expect(await client.chat({ ...wild, prompt: 'Say more.' })).not.toEqual(usual)
  })

  test("asks the original model the run's question too", async () => {
    const wild = { target: model, temperature: 1, seed: 1, max_tokens: 20 }
    const ask = (content: string, question_from?: string) =>
      app.call('chat.reply', { ...wild, question_from, messages: [{ role: 'user', content, pictures: [red] }] })
    const asked = await ask(QUESTION)
    expect(await ask('', run)).toEqual(asked)
    expect(await ask('')).not.toEqual(asked)
  })

  test('`compare` scores the held-out pictures, and names them', async () => {
    const { stdout } = await runCli(app.home.root, ['compare', run])
    expect(stdout).toMatch(/> \[.*3\.png\] Which colour\?/)
    expect(stdout).toContain('75%')
  })

  test('takes `--image` with no prompt', async () => {
    const { last } = await runCli(app.home.root, ['chat', run, '--image', red.path, '--temperature', '0', '--json'])
    expect(last).toMatchObject({ text: 'red', stopped: true })
  })
})
