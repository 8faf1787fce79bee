/** `predict`, chat and the API server, on a tiny vision model. tests/learning has them on a trained run. */
import { readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import OpenAI from 'openai'
import { afterAll, describe, expect, test } from 'vitest'
import { createClient } from '../../../src-main/api/client/client'
import { PICTURE_MARK, PICTURE_QUESTION, type Picture } from '../../../src-main/contract/picture'
import { MAX_BODY_BYTES, MAX_PICTURED_BYTES } from '../../../src-main/services/openai/exchange'
import { usualQuestionIn, withQuestion } from '../../../src-main/services/tasks/picture-prompts'
import { openTestApp } from '../../support/app'
import { tinyModel } from '../../support/models'
import { tinyVision, writePicture } from '../../support/vision'

const app = openTestApp()
afterAll(() => app.close())
const client = createClient(app)
const [{ model }, textModel] = [await tinyVision(), await tinyModel()]
const at = (name: string) => join(app.folder, name)
const [red, blue] = [await writePicture(at('a.png')), await writePicture(at('b.png'), { colour: 'blue' })]

test('a picture with no text is asked what most rows asked, or else what training would ask', () => {
  const saying = (content: string, ...pictures: Picture[]) => [{ role: 'user' as const, content, pictures }]
  const usualOf = (...asked: string[]) => usualQuestionIn(asked.map((each) => ({ messages: saying(each, red) })))
  const usual = `Name ${PICTURE_MARK} now`
  expect([usualOf('Why?', usual, usual), usualOf('Why?', 'How?'), usualOf('Why?')]).toEqual([
    usual,
    undefined,
    undefined,
  ])
  expect(withQuestion(saying(' ', blue), usual)).toEqual(saying(usual, blue))
  expect(withQuestion(saying('Mine', blue), usual)).toEqual(saying('Mine', blue))
  expect(withQuestion(saying('', blue), undefined)).toEqual(saying(PICTURE_QUESTION, blue))
  expect(withQuestion([{ role: 'system', content: 'Sort.' }, ...saying('', blue)], undefined)[1]!.content).toBe('')
})

test('`predict` takes a folder, and resumes no reply that was to another picture', async () => {
  const [folder, out] = [at('swapped'), at('out.jsonl')]
  const fill = (...names: string[]) =>
    Promise.all(names.map((colour, index) => writePicture(join(folder, `${index}.png`), { colour })))
  await fill('red', 'blue')
  const stopping = new AbortController()
  const stopped = client.predict(
    { target: model, data: folder, out, max_tokens: 2 },
    {
      signal: stopping.signal,
      onEvent: (event) => event.event === 'progress' && event.label === 'Predicting' && event.done && stopping.abort(),
    },
  )
  await expect(stopped).rejects.toMatchObject({ code: 'cancelled' })
  expect(readdirSync(app.home.scratch)).toContainEqual(expect.stringMatching(/^predictions-/))

  await fill('blue', 'red')
  expect(await client.predict({ target: model, data: folder, out, max_tokens: 2 })).toMatchObject({
    rows: 2,
    resumed: 0,
  })
  const lines = readFileSync(out, 'utf8').trim().split('\n')
  const [first, second] = lines.map((line) => JSON.parse(line))
  expect([first.file, second.file]).toEqual(['0.png', '1.png'])
  expect(first.confidence).not.toBe(second.confidence)
  for (const name of readdirSync(app.home.scratch)) rmSync(join(app.home.scratch, name), { recursive: true })
})

describe('chat', () => {
  test('keeps the text of a reply that is cancelled', async () => {
    const stopping = new AbortController()
    const request = { target: model, images: [red.path], temperature: 1, seed: 2, max_tokens: 60 }
    const { text, stopped } = await client.chat(request, { signal: stopping.signal, onEvent: () => stopping.abort() })
    const whole = (await client.chat(request)).text
    expect([stopped, text !== '', text.length < whole.length, whole.startsWith(text)]).toEqual([
      false,
      true,
      true,
      true,
    ])
  })

  test('refuses a picture that it cannot use', async () => {
    const images = [red.path]
    await expect(client.chat({ target: textModel, images })).rejects.toMatchObject({ code: 'no_mmproj' })
    await expect(client.chat({ target: model, images, raw: true })).rejects.toThrow('no place for a picture')
    await expect(client.chat({ target: model, images: [textModel] })).rejects.toMatchObject({ code: 'unreadable_file' })
  })
})

describe('the API server', async () => {
  const { url, key } = await app.call('api.start', { targets: [model], port: 0 })
  const chats = new OpenAI({ baseURL: url, apiKey: key, maxRetries: 0 }).chat.completions
  const dataUrl = (bytes: Buffer) => `data:image/png;base64,${bytes.toString('base64')}`
  const ask = (url: string, more = {}) =>
    chats.create({
      model,
      ...{ temperature: 0, max_tokens: 2, logprobs: true },
      messages: [{ role: 'user', content: [{ type: 'image_url', image_url: { url } }] }],
      ...more,
    })
  const param = 'messages[0].content[0].image_url'

  test('answers each picture, beside a broken one, and keeps none', async () => {
    // A decoder passes over what follows a picture's end.
    const large = Buffer.concat([readFileSync(blue.path), Buffer.alloc(MAX_BODY_BYTES)])
    const sent = [readFileSync(red.path), readFileSync(red.path).subarray(0, 60), large, readFileSync(blue.path)]
    const [ofRed, ofBroken, ofLarge, ofBlue] = await Promise.all(
      sent.map((bytes) =>
        ask(dataUrl(bytes)).then(
          ({ choices }) => choices,
          (error: unknown) => error,
        ),
      ),
    )
    expect(ofBroken).toMatchObject({ status: 400, code: 'invalid_image', param })
    expect(ofRed).toMatchObject([{ finish_reason: 'length' }])
    expect(ofLarge).toEqual(ofBlue)
    expect(ofRed).not.toEqual(ofBlue)
    await expect.poll(() => readdirSync(app.home.scratch)).toEqual([])
  })

  test('refuses addresses, paths, sizes past its limits, and a model that reads only text', async () => {
    for (const address of [`${url}/models`, `file://${red.path}`, red.path])
      await expect(ask(address)).rejects.toMatchObject({ status: 400, param: `${param}.url` })
    await expect(ask(`data:;base64,${'A'.repeat(MAX_PICTURED_BYTES)}`)).rejects.toMatchObject({ status: 413 })
    const sound = dataUrl(readFileSync(red.path))
    await expect(ask(sound, { user: 'a'.repeat(MAX_BODY_BYTES) })).rejects.toMatchObject({ status: 413 })
    await app.call('api.start', { targets: [textModel] })
    const refusal = { status: 400, param, message: expect.stringContaining('cannot read pictures') }
    await expect(ask(sound, { model: textModel })).rejects.toMatchObject(refusal)
  })
})
