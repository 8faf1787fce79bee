/**
 * Exports a run that was trained on folders of pictures, and has llama.cpp label a folder with the printed command.
 * It trains nothing. WHETSTONE_CHECK_HOME, WHETSTONE_CHECK_RUN and WHETSTONE_CHECK_PICTURES name the home, the run and
 * the folder. WHETSTONE_CHECK_FORMAT may be `merged`.
 */
import { readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { expect, test } from 'vitest'
import { openApp } from '../../src-main/api/app'
import { ExportFormat } from '../../src-main/contract/export'
import { temporaryFolder } from '../support/app'
import { answerAboutPicture } from '../support/llama-programs'

const { env } = process
const [home, run, pictures, programs] = [
  env.WHETSTONE_CHECK_HOME,
  env.WHETSTONE_CHECK_RUN,
  env.WHETSTONE_CHECK_PICTURES,
  env.WHETSTONE_LLAMA_BIN,
]

test.runIf(home && run && pictures && programs)(
  "llama-mtmd-cli gives Whetstone's label to 95% of the pictures",
  async () => {
    using folder = temporaryFolder()
    const app = openApp({ home: home! })
    try {
      const format = ExportFormat.parse(env.WHETSTONE_CHECK_FORMAT ?? 'gguf-lora')
      const { command, check, warning } = await app.call('exports.create', { run: run!, format, out: folder.path })
      console.log(command, check, warning ?? '')
      expect(command).toContain('--image photo.jpg')

      const out = join(folder.path, 'labels.jsonl')
      await app.call('predictions.create', { target: run!, data: pictures!, out })
      const rows = readFileSync(out, 'utf8')
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line) as { file: string; prediction: string })
      let same = 0
      for (const { file, prediction } of rows) {
        const label = await answerAboutPicture(programs!, command, resolve(pictures!, file))
        if (label === prediction) same++
        else console.log(`${file}: ${JSON.stringify(prediction)} here, ${JSON.stringify(label)} in llama.cpp`)
      }
      const labels = new Set(rows.map(({ prediction }) => prediction)).size
      console.log(
        `llama-mtmd-cli gives the same label to ${same} of ${rows.length} pictures, which have ${labels} labels.`,
      )
      expect(labels, 'one label for every picture would show nothing').toBeGreaterThan(1)
      expect(same).toBeGreaterThanOrEqual(0.95 * rows.length)
    } finally {
      await app.close()
    }
  },
  3_600_000,
)
