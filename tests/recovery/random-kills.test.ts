/** Kills a command, or one of its workers, at seeded random times. WHETSTONE_KILLS says how many times. */
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { Random } from '../../src-main/formats/random'
import { sha256OfFile } from '../../src-main/formats/sha256'
import { processTree } from '../../src-main/runtime/peak-memory'
import { eventually, settings, startCli } from '../support/cli'
import { filesOf, StandInHub } from '../support/hub'
import { TINY_LLAMA } from '../support/models'
import { numbersOf, openRuns } from '../support/runs'

const KILLS = Number(process.env.WHETSTONE_KILLS ?? 4)
const { app, recipe, train, show, resume, filesOf: filesOfRun } = await openRuns()
const random = new Random(KILLS, 'kills')

/** Finds a command's processes by a mark in their environment, which all of its descendants inherit. */
function processesMarked(mark: string): string[] {
  return readdirSync('/proc').filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8').includes(mark)
    } catch {
      return false
    }
  })
}

test.runIf(process.platform === 'linux')(
  `after ${KILLS} kills nothing finished is lost, each run resumes, and no process is left`,
  { timeout: 60_000 * KILLS },
  async () => {
    await using hub = await StandInHub.start()
    hub.misbehave = async (response, data) => {
      for (let start = 0; start < data.length; start += 16_384) {
        response.write(data.subarray(start, start + 16_384))
        await sleep(20)
      }
      response.end()
    }
    const trainingFields = { epochs: 8, checkpoint_every: 4, learning_rate: 0.001 }
    const unbroken = await train(trainingFields)
    const sheet = join(app.folder, 'rows.csv')
    writeFileSync(
      sheet,
      `question,answer\n${Array.from({ length: 600 }, (_, row) => `What is ${row}?,It is ${row}.\n`).join('')}`,
    )

    const kinds: Record<string, (turn: number) => string[]> = {
      import: (turn) =>
        turn % 8 < 4
          ? ['train', ...settings({ ...recipe, data: sheet, max_steps: 1, eval_fraction: 0 })]
          : ['model', 'add', TINY_LLAMA, '--quant', 'q4_0'],
      download(turn) {
        hub.repositories.set(`tiny/llama-${turn}`, { files: filesOf(TINY_LLAMA) })
        return ['model', 'add', `tiny/llama-${turn}`]
      },
      training: () => ['train', ...settings({ ...recipe, ...trainingFields })],
      export: (turn) => [
        'export',
        unbroken.run,
        '--format',
        turn % 8 < 4 ? 'merged' : 'gguf-lora',
        '--out',
        join(app.folder, `${turn}.gguf`),
      ],
    }
    const start = (args: string[]) =>
      startCli(app.home.root, [...args, '--json'], { env: { HF_ENDPOINT: hub.url, KILLED_IN: app.folder } })
    const kept = new Map<string, string>()
    const keep = async (path: string) => kept.has(path) || kept.set(path, await sha256OfFile(path))
    const spans = new Map<string, number>()

    for (let turn = 0, kills = 0; kills < KILLS; turn++) {
      const [kind, argsOf] = Object.entries(kinds)[turn % 4]!
      const args = argsOf(turn)
      for (const { id, source } of (await app.call('models.list', {})).models)
        if (source === TINY_LLAMA) await app.call('models.remove', { model: id })

      // The first command of each kind runs to its end. Later ones are killed at a random time within that duration.
      const began = performance.now()
      using command = start(args)
      const isOver = await Promise.race([
        command.finished.then(() => true),
        ...(spans.has(kind) ? [sleep(random.next() * spans.get(kind)!)] : []),
      ])
      if (isOver && !spans.has(kind)) spans.set(kind, performance.now() - began)
      if (!isOver) {
        const family = await processTree(command.child.pid!)
        try {
          process.kill(family[Math.floor(random.next() * family.length)]!, 'SIGKILL')
          kills++
        } catch {
          // The process had already exited.
        }
      }
      await command.finished
      await eventually(() => expect(processesMarked(`KILLED_IN=${app.folder}`), `turn ${turn}`).toEqual([]))
      expect(app.context.db.pragma('integrity_check', { simple: true })).toBe('ok')

      for (const { run, status, recipe } of (await app.call('runs.list', {})).runs) {
        const detail = status === 'finished' ? await show(run) : await resume(run)
        expect(detail.status, `turn ${turn}: ${detail.failure?.message}`).toBe('finished')
        if (recipe.epochs === trainingFields.epochs) expect(numbersOf(detail)).toEqual(numbersOf(unbroken))
        await keep(join(filesOfRun(run).checkpoint(detail.checkpoint!), 'adapter.gguf'))
      }
      if (args[0] === 'model') expect((await start(args).finished).status, `turn ${turn}`).toBe(0)
      if (kind === 'export' && existsSync(args.at(-1)!)) {
        const adapter = args.includes('gguf-lora') ? args.at(-1) : undefined
        await app.call('scores.evaluate', {
          target: adapter ? recipe.model : args.at(-1)!,
          adapter,
          data: recipe.data,
          metrics: [],
        })
        await keep(args.at(-1)!)
      }
      for (const { path, sha256 } of (await app.call('models.list', {})).models)
        expect(await sha256OfFile(path)).toBe(sha256)
      for (const [path, sha256] of kept) expect(await sha256OfFile(path), path).toBe(sha256)
    }
  },
)
