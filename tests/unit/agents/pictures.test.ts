/** Pictures in tasks, and in what tools and environments return. */
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { PICTURE_MARK } from '../../../src-main/contract/picture'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import { EnvironmentProcess } from '../../../src-main/rl/host/environment-process'
import { PicturePost } from '../../../src-main/rl/host/picture-post'
import { CAMERA } from '../../support/agent-pictures'
import { agree, ask, modelServer, openEnvironment, play, writeConfig, writeLines } from '../../support/agents'
import { openTestApp } from '../../support/app'
import { tinyModel } from '../../support/models'
import { writePicture } from '../../support/vision'

const app = openTestApp()
afterAll(() => app.close())
const red = await writePicture(join(app.folder, 'red.png'))
const blue = await writePicture(join(app.folder, 'blue.jpg'), { colour: 'blue' })
const base64 = ({ path }) => readFileSync(path).toString('base64')
const kept = ({ sha256 }) => ({ sha256, path: expect.stringContaining(join(app.home.pictures, 'files')) })
const task = { prompt: [{ role: 'user' as const, content: `Is ${PICTURE_MARK} red?`, pictures: [red] }] }

const CONTENT = join(app.folder, 'content.json')
const returns = (...content: object[]) => writeFileSync(CONTENT, JSON.stringify(content))
const image = (data: string) => ({ type: 'image', mimeType: 'image/png', data })
const look = { name: 'look', arguments: {} }
const gallery = resolve(import.meta.dirname, '../../fixtures/agents/gallery.js')
const mcp_config = writeConfig(app.folder, {
  gallery: { command: process.execPath, args: [gallery], env: { CONTENT } },
})
const mcp = { method: 'grpo', environment: 'mcp', mcp_config }
await agree(app, { path: mcp_config })

test("an agent sees the pictures of a tool's result, and a judge is told of them in words", async () => {
  let question = ''
  const judge = await modelServer(({ messages }) => ((question = messages[1].content), { success: true }))
  await agree(app, { path: mcp_config, judge })
  const recipe = parseRecipe({ ...mcp, judge, model: 'model', data: 'data' })
  await using environment = await EnvironmentProcess.open(app.context, recipe, new AbortController().signal, {
    sees: true,
  })
  expect(environment.traits.warnings).toEqual([expect.stringContaining('The judge is sent only text')])

  const resource = { type: 'resource', resource: { uri: 'file:///blue', blob: base64(blue) } }
  returns({ type: 'text', text: 'Two:' }, image(base64(red)), resource, image(btoa('GIF89a')))
  const { opening, outcomes, reward } = await play(environment, task, look, 'Yes')
  expect([opening.messages, reward]).toEqual([task.prompt, 1])
  expect(outcomes[0]).toMatchObject({
    observation: `Two:\n${PICTURE_MARK}\n${PICTURE_MARK}\n[image, not shown. The picture is a GIF picture, which cannot be read.]`,
    pictures: [kept(red), kept(blue)],
  })
  expect(JSON.parse(question)).toEqual({
    request: [{ role: 'user', content: 'Is [image] red?' }],
    calls: [{ ...look, result: 'Two:\n[image]\n[resource]\n[image]' }],
    reply: 'Yes',
  })

  returns({ type: 'text', text: 'x'.repeat(5000) }, ...Array(17).fill(image(base64(red))))
  const [long] = (await play(environment, task, look)).outcomes
  expect(long!.pictures).toHaveLength(16)
  expect(long!.observation).toMatch(/^x{4000}… \(cut off\)\ufffc{16}\[image, not shown. A result may have 16/)
})

test('a warm start has the pictures of tools as parts, or as words for a model that reads only text', async () => {
  returns(image(base64(blue)))
  const data = writeLines(app.folder, [ask('Look', { calls: [look] })])
  const resultIn = async (name: string, fields: object) => {
    const out = join(app.folder, name)
    await app.call('episodes.demonstrate', { recipe: { ...mcp, data, eval_fraction: 0, ...fields }, count: 1, out })
    return JSON.parse(readFileSync(out, 'utf8')).messages[2]
  }
  const [seen, told] = [await resultIn('seen.jsonl', {}), await resultIn('told.jsonl', { model: await tinyModel() })]
  expect(seen).toEqual({ role: 'tool', content: [{ type: 'image_url', image_url: { url: kept(blue).path } }] })
  expect(told).toEqual({ role: 'tool', content: '[image]' })

  await using blind = await openEnvironment(app, mcp)
  expect((await play(blind, ask('Look'), look)).outcomes[0]).toEqual({
    observation: '[image]',
    reward: 0,
    success: 0,
    done: false,
  })
})

test('a module gives pictures as paths, bytes or data: URLs, and its mistakes are named', async () => {
  await using environment = await openEnvironment(app, { environment: CAMERA })
  const shot = await writePicture(join(app.folder, 'shot.png'), { colour: 'green' })
  const { opening, outcomes } = await play(environment, { ...task, views: [shot.path] }, 'path', 'bytes')
  rmSync(shot.path)
  expect(opening.messages).toEqual(task.prompt)
  expect(outcomes.map(({ pictures }) => pictures)).toMatchObject([[kept(shot)], [kept(shot)]])
  expect(existsSync(outcomes[0]!.pictures![0]!.path)).toBe(true)

  const pictures = [relative(join(CAMERA, '..'), red.path), `data:image/jpeg;base64,${base64(blue)}`]
  const own = await play(environment, { ...task, opening: [{ role: 'user', content: 'See', pictures }] })
  expect(own.opening.messages[0]!.pictures).toMatchObject([kept(red), kept(blue)])

  for (const [result, words] of [
    [{ pictures: ['absent.png'] }, '"absent.png" is missing'],
    [{ pictures: red.path }, 'not a list'],
    [{ pictures: [7] }, 'not a path'],
    [{ pictures: Array(17).fill(red.path) }, 'the limit is 16'],
    [{ pictures: [red.path], messages: task.prompt }, 'beside `messages`'],
  ] as const) {
    await expect(play(environment, { ...task, result }, 'go')).rejects.toThrow(words)
  }
})

test('pictures travel between ranks once, and come back with their own paths', async () => {
  const [here, there] = ['here', 'there'].map((name) => new PicturePost({ pictures: join(app.folder, name) }))
  const sent = await here!.pack([task, task, { pictures: 'a column' }])
  expect(sent.files).toHaveLength(1)
  const [arrived, , other] = await there!.unpack<(typeof task)[]>(sent)
  const [copy] = arrived!.prompt[0]!.pictures
  expect([copy!.path, base64(copy!), other]).toEqual([
    expect.stringContaining('there'),
    base64(red),
    { pictures: 'a column' },
  ])

  const reply = await there!.pack({ ...arrived, pictures: [blue] })
  expect(reply.files).toEqual([base64(blue)])
  expect(await here!.unpack(reply)).toEqual({ ...task, pictures: [{ ...blue, path: expect.stringContaining('here') }] })
})
