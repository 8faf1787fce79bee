/** Trains each tiny vision model to tell red from blue, and runs its exports in the programs that they are for. */
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { startOllama } from '../support/ollama'
import { openRuns } from '../support/runs'
import { TINY_VISION_MODELS, tinyVision, writePicture } from '../support/vision'

const programs = process.env.WHETSTONE_LLAMA_BIN
const { app, train } = await openRuns()
const COLOURS = ['red', 'blue']
const photos = join(app.folder, 'photos')
const photoOf = (colour: string, index = 0) => join(photos, colour, `${index}.png`)
for (const colour of COLOURS)
  for (let index = 0; index < 5; index++)
    await writePicture(photoOf(colour, index), { colour, width: 48 + index, height: 48 })

function answerOf(command: string, colour: string): string {
  const line = `${command.replace('photo.jpg', photoOf(colour))} --temp 0 -n 8 -t 1 -c 512 --no-warmup`
  const env = { ...process.env, PATH: `${programs}${delimiter}${process.env.PATH}` }
  return execFileSync('sh', ['-c', line], { env, encoding: 'utf8', stdio: 'pipe' }).trim().split('\n').at(-1)!.trim()
}

describe.runIf(programs).each(TINY_VISION_MODELS)('%s', (name) => {
  let trained: Promise<{ run: string }> | undefined
  async function exported(format: 'gguf-lora' | 'ollama') {
    trained ??= train({ model: (await tinyVision(name)).model, data: photos, epochs: 30, rank: 8, learning_rate: 0.01 })
    const result = await app.call('exports.create', { run: (await trained).run, format })
    expect(result.check).toMatchObject({ pictures: 2, prompts: { checked: 2, matching: 2 } })
    return result
  }

  test('answers in llama.cpp, by the printed command', async () => {
    const { command } = await exported('gguf-lora')
    expect(COLOURS.map((colour) => answerOf(command, colour))).toEqual(COLOURS)
  })

  test('answers in Ollama', async () => {
    await using ollama = await startOllama(programs!)
    const added = (await exported('ollama')).ollama!
    expect(added.created, added.note).toBe(true)
    for (const colour of COLOURS) {
      const images = [readFileSync(photoOf(colour), 'base64')]
      const messages = [{ role: 'user', content: 'What does this picture show?', images }]
      expect((await ollama.chat(added.name, { messages })).message.content.trim()).toBe(colour)
    }
  })
})
