/**
 * Exports a run that was trained on folders of pictures, and has llama.cpp label a folder with the printed command.
 * It trains nothing. WHETSTONE_CHECK_HOME, WHETSTONE_CHECK_RUN and WHETSTONE_CHECK_PICTURES name the home, the run and
 * the folder. WHETSTONE_CHECK_FORMAT may be `merged`.
 */
import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { delimiter, join, resolve } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { openApp } from '../../src-main/api/app'
import { ExportFormat } from '../../src-main/contract/export'
import { quote } from '../../src-main/services/exports/shell'
import { temporaryFolder } from '../support/app'

const { env } = process
const [home, run, pictures, programs] = [
  env.WHETSTONE_CHECK_HOME,
  env.WHETSTONE_CHECK_RUN,
  env.WHETSTONE_CHECK_PICTURES,
  env.WHETSTONE_LLAMA_BIN,
]

async function labelOfLlamaCpp(command: string, picture: string): Promise<string> {
  const greedy = `--temp 0 -n 24 -t ${env.WHETSTONE_THREADS ?? 2} --no-warmup`
  const line = `${command.replace('photo.jpg', () => quote(picture))} ${greedy}`
  const running = promisify(execFile)('sh', ['-c', line], {
    env: { ...env, PATH: `${programs}${delimiter}${env.PATH}` },
  })
  running.child.stdin?.end()
  return (await running).stdout.trim().split('\n').at(-1)!.trim()
}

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
        const label = await labelOfLlamaCpp(command, resolve(pictures!, file))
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
