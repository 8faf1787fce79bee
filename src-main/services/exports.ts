import { constants, existsSync, readFileSync } from 'node:fs'
import { access, copyFile, link, mkdir, stat } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import type { Calls } from '../contract/channels'
import { WhetstoneError } from '../contract/errors'
import { isAgent } from '../contract/methods'
import type { Progress } from '../contract/progress'
import type { CallContext, Handlers } from '../contract/protocol'
import { type ExportCheck, type ExportFormat, parseRunName, type Run } from '../contract/run'
import { writeAtomically } from '../formats/atomic'
import { episodesToCheck } from './agents/saving'
import type { Context } from './context'
import { checkFreeSpace } from './disk'
import { checkVacant, choosePath } from './export-paths'
import { exportForecaster } from './forecasts/scores'
import { scratchFolder } from './home'
import { forecasterWeights } from './runs/checkpoints'
import { runFiles } from './runs/files'
import { currentRun } from './runs/orphans'
import { stageFor } from './runs/prepare'
import { resolveRun, samplerFiles, systemOf } from './targets'

/** What one kind of run gives. */
interface Exporter {
  format: ExportFormat
  extension: string
  /** What the run trained, in words, and its file. */
  trained: string
  weights: string
  /** Writes `out` from a copy of the weights, and checks it. Both are in a scratch folder. */
  write(weights: string, out: string): Promise<ExportCheck>
  command(path: string): string
}

type Call = CallContext<Progress>

const languageOutputs = {
  lora: { format: 'gguf-lora', extension: '.lora.gguf', trained: 'an adapter' },
  full: { format: 'merged', extension: '.gguf', trained: 'every weight' },
} as const

async function ofLanguageModel(context: Context, name: string, step: number, call: Call): Promise<Exporter> {
  const { run, model, trained } = await resolveRun(context, name, call)
  return {
    ...languageOutputs[trained.tuning],
    weights: trained.path,
    async write(path, out) {
      const files = runFiles(context.home, run.run)
      const held_out = (run.data?.eval_rows ?? 0) > 0
      const own = { recipe: run.recipe, tokens: held_out ? files.eval : files.train, held_out }
      const rows = isAgent(run.recipe.method) ? await episodesToCheck(context, run, step, dirname(out)) : own
      await using trainer = context.supervisor.start('trainer', { log: files.log })
      const stage = stageFor(rows.recipe, model, files.folder, context.supervisor.threads)
      const job = { ...stage, trained: { ...trained, path }, tokens: rows.tokens, out }
      return {
        ...(await trainer.call('export', job, { signal: call.signal, onUpdate: call.report })),
        held_out: rows.held_out,
      }
    },
    command(path) {
      const loaded = samplerFiles(model.path, { ...trained, path })
      const { template } = runFiles(context.home, run.run)
      const options = {
        '-m': loaded.model,
        '--lora': loaded.adapter,
        '-sys': systemOf(run),
        '--jinja --chat-template': existsSync(template) && readFileSync(template, 'utf8'),
      }
      return [
        'llama-cli',
        ...Object.entries(options).flatMap(([flag, value]) => (value ? [flag, quote(value)] : [])),
      ].join(' ')
    },
  }
}

async function ofForecaster(context: Context, run: Run, step: number | null, call: Call): Promise<Exporter> {
  return {
    ...{ format: 'safetensors', extension: '.safetensors', trained: 'a forecaster' },
    weights: await forecasterWeights(context, run, step),
    write: (weights, out) => exportForecaster(context, run, weights, out, call),
    command: (path) => `whetstone forecast ${quote(path)} --data ${quote(run.recipe.data)} --steps 8 --out forecast.nc`,
  }
}

export function exportHandlers(context: Context): Pick<Handlers<Calls>, 'exports.create'> {
  return {
    async 'exports.create'({ run: name, format, out, overwrite }, call) {
      const run = currentRun(context, parseRunName(name).id)
      const { step = run.checkpoint } = parseRunName(name)
      const exporter = await (run.recipe.method === 'forecast'
        ? ofForecaster(context, run, step, call)
        : ofLanguageModel(context, name, step!, call))
      if (format && format !== exporter.format) {
        const message = `The run ${run.run} trained ${exporter.trained}, so it cannot be exported as ${format}.`
        throw new WhetstoneError('bad_request', message, `Export it as ${exporter.format}.`)
      }
      const at = step === run.checkpoint && run.status === 'finished' ? '' : `-step-${step}`
      const stem = `${run.name.replace(/[^\p{L}\p{N}]+/gu, '-').slice(0, 40)}-${run.run}${at}`
      const path = choosePath(context, stem.replace(/^-+/, ''), exporter.extension, out, overwrite)
      checkVacant(context, path, overwrite)
      await mkdir(dirname(path), { recursive: true })
      await access(dirname(path), constants.W_OK)
      const { size } = await stat(exporter.weights)
      const copies = (await stat(dirname(path))).dev === (await stat(context.home.scratch)).dev ? 2 : 1
      checkFreeSpace(dirname(path), copies * size, 'The export', 'Free some space, or export to another disk.')
      checkFreeSpace(context.home.scratch, size, 'Checking the export')

      // The worker writes into the home, so that one that is killed leaves nothing in the person's folder.
      await using scratch = await scratchFolder(context.home)
      const [made, pinned] = [join(scratch.path, 'export'), join(scratch.path, 'trained')]
      // A run that is still going deletes its old checkpoints.
      await link(exporter.weights, pinned).catch(() => copyFile(exporter.weights, pinned))
      const check = await exporter.write(pinned, made)
      await writeAtomically(path, async (temporary) => {
        await copyFile(made, temporary)
        // Scoring takes a while, and a file may have appeared meanwhile.
        checkVacant(context, path, overwrite)
      })
      return { path, bytes: (await stat(path)).size, check, command: exporter.command(path), system: systemOf(run) }
    },
  }
}

/** One argument, for this platform's usual shell. */
export function quote(argument: string, platform = process.platform): string {
  if (/^[\w./:-]+$/.test(argument)) return argument
  return platform === 'win32' ? `"${argument.replaceAll('"', '\\"')}"` : `'${argument.replaceAll("'", `'\\''`)}'`
}
