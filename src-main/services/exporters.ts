/** What each kind of run can be exported as. */
import { existsSync, readFileSync } from 'node:fs'
import { stat, writeFile } from 'node:fs/promises'
import { dirname, isAbsolute, join } from 'node:path'
import { isAgent } from '../contract/methods'
import type { Model } from '../contract/model'
import type { Progress } from '../contract/progress'
import type { CallContext } from '../contract/protocol'
import type { ExportCheck, ExportFormat, Run } from '../contract/run'
import type { ExportJob } from '../contract/workers/trainer'
import { readGguf } from '../formats/gguf'
import { mergedBytes } from '../models/merged-size'
import { episodesToCheck } from './agents/saving'
import type { Context } from './context'
import { exportForecaster } from './forecasts/scores'
import { forecasterWeights } from './runs/checkpoints'
import { runFiles } from './runs/files'
import { stageFor } from './runs/prepare'
import { resolveRun, systemOf } from './targets'

export interface Exporter {
  format: ExportFormat
  extension: string
  /** About what it will take. */
  bytes: number
  /** Writes `out` from a copy of the weights, and checks it. Both are in a scratch folder. */
  write(weights: string, out: string): Promise<ExportCheck>
  command(path: string): string
}

export interface Exportable {
  /** What the run trained, in words, and its file. */
  trained: string
  weights: string
  /** The usual one is first. */
  exporters: Exporter[]
}

type Call = CallContext<Progress>

/** One argument, for this platform's usual shell. */
export function quote(argument: string, platform = process.platform): string {
  if (/^[\w./:-]+$/.test(argument)) return argument
  return platform === 'win32' ? `"${argument.replaceAll('"', '\\"')}"` : `'${argument.replaceAll("'", `'\\''`)}'`
}

/** A GGUF repository is most often named after the one that it was converted from. */
function baseName({ source }: Model): string {
  return isAbsolute(source)
    ? source
    : source
        .split(/[/:@]/, 2)
        .join('/')
        .replace(/-gguf$/i, '')
}

export async function ofLanguageModel(context: Context, name: string, step: number, call: Call): Promise<Exportable> {
  const { run, model, trained } = await resolveRun(context, name, call)
  const files = runFiles(context.home, run.run)
  const template = existsSync(files.template) ? readFileSync(files.template, 'utf8') : undefined
  const { size: bytes } = await stat(trained.path)

  const writer = (format: ExportJob['format']) => async (path: string, out: string) => {
    const held_out = (run.data?.eval_rows ?? 0) > 0
    const own = { recipe: run.recipe, tokens: held_out ? files.eval : files.train, held_out }
    const rows = isAgent(run.recipe.method) ? await episodesToCheck(context, run, step, dirname(out)) : own
    await using trainer = context.supervisor.start('trainer', { log: files.log })
    const stage = stageFor(rows.recipe, model, files.folder, context.supervisor.threads)
    const job = {
      ...stage,
      trained: { ...trained, path },
      tokens: rows.tokens,
      format,
      out,
      template,
      base: baseName(model),
    }
    const losses = await trainer.call('export', job, { signal: call.signal, onUpdate: call.report })
    if (format === 'peft' && template) await writeFile(join(out, 'chat_template.jinja'), template)
    return { ...losses, held_out: rows.held_out }
  }
  function inLlamaCpp(loaded: Record<string, string>): string {
    const options = { ...loaded, '-sys': systemOf(run), '--jinja --chat-template': template }
    const words = Object.entries(options).flatMap(([flag, value]) => (value ? [flag, quote(value)] : []))
    return ['llama-cli', ...words].join(' ')
  }

  const merged: Exporter = {
    ...{ format: 'merged', extension: '.gguf', bytes, write: writer('merged') },
    command: (path) => inLlamaCpp({ '-m': path }),
  }
  if (trained.tuning === 'full') return { trained: 'every weight', weights: trained.path, exporters: [merged] }
  const exporters: Exporter[] = [
    {
      ...{ format: 'gguf-lora', extension: '.lora.gguf', bytes, write: writer('gguf-lora') },
      command: (path) => inLlamaCpp({ '-m': model.path, '--lora': path }),
    },
    { ...merged, bytes: mergedBytes(await readGguf(model.path)) },
    {
      ...{ format: 'peft', extension: '-peft', bytes, write: writer('peft') },
      command: (path) => `model = peft.AutoPeftModelForCausalLM.from_pretrained(${JSON.stringify(path)})`,
    },
  ]
  return { trained: 'an adapter', weights: trained.path, exporters }
}

export async function ofForecaster(context: Context, run: Run, step: number | null, call: Call): Promise<Exportable> {
  const weights = await forecasterWeights(context, run, step)
  const exporter: Exporter = {
    ...{ format: 'safetensors', extension: '.safetensors', bytes: (await stat(weights)).size },
    write: (pinned, out) => exportForecaster(context, run, pinned, out, call),
    command: (path) => `whetstone forecast ${quote(path)} --data ${quote(run.recipe.data)} --steps 8 --out forecast.nc`,
  }
  return { trained: 'a forecaster', weights, exporters: [exporter] }
}
