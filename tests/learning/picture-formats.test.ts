/** Trains each tiny vision model to tell red from blue, and runs its exports in the programs that they are for. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { answerAboutPicture } from '../support/llama-programs'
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

describe.runIf(programs).each(TINY_VISION_MODELS)('%s', (name) => {
  let trained: Promise<{ run: string }> | undefined
  async function exported(format: 'gguf-lora' | 'ollama') {
    const settings = { epochs: 30, rank: 8, learning_rate: 0.01 }
    trained ??= train({ model: (await tinyVision(name)).model, data: photos, ...settings })
    const result = await app.call('exports.create', { run: (await trained).run, format })
    expect(result.check).toMatchObject({ pictures: 2, prompts: { checked: 2, matching: 2 } })
    return result
  }

  test('answers in llama.cpp, by the printed command', async () => {
    const { command } = await exported('gguf-lora')
    for (const colour of COLOURS) expect(await answerAboutPicture(programs!, command, photoOf(colour))).toBe(colour)
  })

  test.runIf(name !== 'smolvlm')('is not exported for Ollama', async () => {
    await expect(exported('ollama')).rejects.toThrow('Ollama cannot read pictures')
  })

  test.runIf(name === 'smolvlm')('answers in Ollama', async () => {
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
