/** What each kind of run can be exported as. */
import { existsSync, readFileSync } from 'node:fs'
import { mkdir, stat, writeFile } from 'node:fs/promises'
import { basename, dirname, isAbsolute, join } from 'node:path'
import type { ExportCheck, ExportFormat } from '../../contract/export'
import { isRawText } from '../../contract/methods'
import type { Model } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { CallContext, Input } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import type { Run } from '../../contract/run'
import type { readerCalls } from '../../contract/workers/reader'
import type { ExportJob } from '../../contract/workers/trainer'
import { readGguf } from '../../formats/gguf'
import type { Json } from '../../formats/json'
import { parseHubName } from '../../hub/source'
import { mergedBytes } from '../../models/adapters/merged-size'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { listGroups, readGroup } from '../../store/episodes'
import { exportForecaster } from '../forecasts/scores'
import { forecasterWeights, trainedWeights } from '../runs/checkpoints'
import { stageFor } from '../runs/prepare'
import { modelOf, systemPromptOf } from '../targets'
import type { CardFacts } from './card'
import { createCommand, createInOllama, MODELFILE, OLLAMA_MODEL, ollamaName } from './ollama'
import { stemOf } from './paths'
import { quote } from './shell'

export interface Exporter {
  format: ExportFormat
  extension: string
  /** The approximate size of the export. */
  bytes: number
  /** Writes `out` from a copy of the weights, and verifies it. Both paths are in a scratch folder. */
  write(weights: string, out: string): Promise<{ check: ExportCheck; warning?: string | undefined }>
  /** The command that runs the export at `path`. For a bare file name, as in a model card, it omits all folders. */
  command(path: string): string
  /** Hands the finished export to the program that runs it. */
  install?(path: string): ReturnType<typeof createInOllama>
}

export interface Exportable {
  /** What the run trained, as a phrase for messages, such as "an adapter". */
  trained: string
  /** The path of the checkpoint's weights. */
  weights: string
  base?: CardFacts['base']
  /** The first is the default. */
  exporters: Exporter[]
}

type Call = CallContext<Progress>

/** Guesses the model's original hub repository. A GGUF repository usually has that name with "-GGUF" appended. */
function repositoryOf({ source }: Model): string | undefined {
  return parseHubName(source)?.repository.name.replace(/-gguf$/i, '')
}

/** The tools that an agent was offered in its first episodes. Other runs have none. */
function toolsOf({ db }: Context, { run }: Run) {
  const openings = listGroups(db, { run, held_out: false })
    .slice(0, 8)
    .map((id) => readGroup(db, id)[0]?.opening)
  const tools = new Set(openings.flatMap((opening) => opening?.tools ?? []).map((tool) => JSON.stringify(tool)))
  return [...tools].map((tool) => JSON.parse(tool) as Json)
}

/** Finds or writes the token file that an export is scored on. `folder` is for anything that it has to write. */
type RowsToCheck = (folder: string) => Promise<{ recipe: Recipe; tokens: string; held_out: boolean }>

export async function languageModelExports(
  context: Context,
  run: Run,
  step: number | null,
  rowsToCheck: RowsToCheck,
  call: Call,
): Promise<Exportable> {
  const trained = await trainedWeights(context, run, step)
  const model = await modelOf(context, run, call)
  const { supervisor } = context
  const files = runFiles(context.home, run.run)
  const template = existsSync(files.template) ? readFileSync(files.template, 'utf8') : undefined
  const [system, raw, repository] = [systemPromptOf(run), isRawText(run.recipe.method), repositoryOf(model)]
  const { size: bytes } = await stat(trained.path)

  async function read<Name extends 'modelfile' | 'unmarkedEnd'>(name: Name, input: Input<(typeof readerCalls)[Name]>) {
    await using reader = supervisor.start('reader')
    return await reader.call(name, input, { signal: call.signal })
  }

  const writer = (format: ExportJob['format']) => async (path: string, out: string) => {
    const rows = await rowsToCheck(dirname(path))
    const ending = format === 'merged' && !raw ? (await read('unmarkedEnd', { model: model.path })).token : undefined
    await using trainer = supervisor.start('trainer', { log: files.log })
    const job = {
      ...stageFor(rows.recipe, model, files.folder, supervisor.threads),
      ...{ trained: { ...trained, path }, tokens: rows.tokens, base: repository ?? model.source },
      ...{ format, out, template, ending },
    }
    const losses = await trainer.call('export', job, { signal: call.signal, onUpdate: call.report })
    if (format === 'peft' && template) await writeFile(join(out, 'chat_template.jinja'), template)
    return { check: { ...losses, held_out: rows.held_out } }
  }
  function llamaCppCommand(loaded: Record<string, string>): string {
    const options = { ...loaded, '-sys': system, '--jinja --chat-template': template }
    const words = Object.entries(options).flatMap(([flag, value]) => (value ? [flag, quote(value)] : []))
    return ['llama-cli', ...words].join(' ')
  }

  const isFull = trained.tuning === 'full'
  const merged: Exporter = {
    ...{ format: 'merged', extension: '.gguf', write: writer('merged') },
    bytes: isFull ? bytes : mergedBytes(await readGguf(model.path), await readGguf(trained.path)),
    command: (path) => llamaCppCommand({ '-m': path }),
  }
  const nameInOllama = ollamaName(stemOf(run, step))
  const ollama: Exporter = {
    ...{ format: 'ollama', extension: '-ollama', bytes: merged.bytes },
    async write(weights, out) {
      const settings = { system, raw, tools: toolsOf(context, run), length: run.recipe.max_length }
      const { text, warning } = await read('modelfile', { model: model.path, file: OLLAMA_MODEL, ...settings })
      await mkdir(out)
      await writeFile(join(out, MODELFILE), text)
      return { ...(await merged.write(weights, join(out, OLLAMA_MODEL))), warning }
    },
    command: (path) => createCommand(nameInOllama, path),
    install: (path) => createInOllama(nameInOllama, path, call),
  }
  const adapter: Exporter = {
    ...{ format: 'gguf-lora', extension: '.lora.gguf', bytes, write: writer('gguf-lora') },
    command: (path) => llamaCppCommand({ '-m': isAbsolute(path) ? model.path : basename(model.path), '--lora': path }),
  }
  const peft: Exporter = {
    ...{ format: 'peft', extension: '-peft', bytes, write: writer('peft') },
    command: (path) => `model = peft.AutoPeftModelForCausalLM.from_pretrained(${JSON.stringify(path)})`,
  }
  return {
    trained: isFull ? 'every weight' : 'an adapter',
    weights: trained.path,
    base: { ...model, repository },
    exporters: isFull ? [merged, ollama] : [adapter, merged, ollama, peft],
  }
}

export async function forecasterExports(
  context: Context,
  run: Run,
  step: number | null,
  call: Call,
): Promise<Exportable> {
  const weights = await forecasterWeights(context, run, step)
  const { data } = run.recipe
  const exporter: Exporter = {
    ...{ format: 'safetensors', extension: '.safetensors', bytes: (await stat(weights)).size },
    write: async (pinned, out) => ({ check: await exportForecaster(context, run, pinned, out, call) }),
    command: (path) =>
      `whetstone forecast ${quote(path)} --data ${quote(isAbsolute(path) ? data : basename(data))} --steps 8 --out forecast.nc`,
  }
  return { trained: 'a forecaster', weights, exporters: [exporter] }
}
