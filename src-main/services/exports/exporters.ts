/** What each kind of run can be exported as. */
import { mkdir, rename, stat, writeFile } from 'node:fs/promises'
import { basename, dirname, isAbsolute, join } from 'node:path'
import type { ExportCheck, ExportFormat } from '../../contract/export'
import { isRawText, isRewardModel } from '../../contract/methods'
import type { Model } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { isScoredOnTask, type Run } from '../../contract/run'
import { templateSettingsOf, visionOf } from '../../contract/template-settings'
import { readGguf } from '../../formats/gguf'
import { requiredContext } from '../../formats/long-rope'
import { parseHubName } from '../../hub/source'
import { mergedBytes } from '../../models/adapters/merged-size'
import { findFamily } from '../../models/families/registry'
import { readModelSpec } from '../../models/supported'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { exportForecaster } from '../forecasts/scores'
import { forecasterWeights, trainedWeights } from '../runs/checkpoints'
import { stageFor } from '../runs/prepare'
import { modelOf, systemPromptOf } from '../targets'
import { habitsOf } from '../tasks/habits'
import type { CardFacts } from './card'
import { chatCommand, type LlamaCppFiles, serverCommand } from './commands'
import { MMPROJ_FILE, mmprojBesideExport, runsInOllama, stageWithPictures, writeMmproj } from './mmproj'
import { createCommand, createInOllama, MODELFILE, OLLAMA_MODEL, ollamaName } from './ollama'
import { stemOf } from './paths'
import { peftCommand, processorOf, REWARD_ADVICE, rewardCommand, textModuleOf } from './transformers'
import { quote } from './shell'
import { markedTemplate, PEFT_TEMPLATE, templateBeside } from './template'
import { trainedPromptsOf } from './trained-prompts'

export interface Exporter {
  format: ExportFormat
  extension: string
  /** The approximate size of the export. */
  bytes: number
  /** Writes `out` from a copy of the weights, and verifies it. Both paths are in a scratch folder. */
  write(weights: string, out: string): Promise<{ check: ExportCheck; warning?: string | undefined }>
  /** What the user must know to run it, even if it passes every check. */
  caveat?: string | undefined
  /** How to use it, in Markdown for its model card. */
  advice?: string | undefined
  /** The files, other than the model card, that `write` puts beside an export at `path`. */
  companions?(path: string): string[]
  /** The command that runs the export at `path`. For a bare file name, as in a model card, it omits all folders. */
  command(path: string): string
  serverCommand?(path: string): string | undefined
  /** The path of its mmproj, for a run that has seen pictures. */
  mmproj?(path: string): string | undefined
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
  const seeing = stageWithPictures(context, run)
  const ofRun = await modelOf(context, run, call)
  const model = seeing && seeing.run !== run.run ? await modelOf(context, seeing, call) : ofRun
  const vision = seeing && visionOf(model, seeing.recipe)
  const { supervisor } = context
  const files = runFiles(context.home, run.run)
  const [system, raw, repository] = [systemPromptOf(run), isRawText(run.recipe.method), repositoryOf(model)]
  const base = repository ?? model.source
  const { size: trainedBytes } = await stat(trained.path)
  const mmprojBytes = vision?.bytes ?? 0
  const bytes = trainedBytes + mmprojBytes
  const header = await readGguf(model.path)
  const contextSize = requiredContext(header)
  const caveat = contextSize
    ? `Run it with a context of ${contextSize} tokens. With a larger one, llama.cpp changes to RoPE factors that it was not trained with.`
    : undefined

  const mmprojOf = (format: ExportFormat) => (path: string) =>
    vision && (format === 'ollama' || format === 'peft' ? join(path, MMPROJ_FILE) : mmprojBesideExport(path))

  const writer = (format: Exclude<ExportFormat, 'safetensors'>) => async (path: string, out: string) => {
    const { signal } = call
    const rows = await rowsToCheck(dirname(path))
    const prompts = await trainedPromptsOf(context, run)
    const forOllama = format === 'ollama'
    const file = forOllama ? join(out, OLLAMA_MODEL) : out
    await using trainer = supervisor.start('trainer', { log: files.log })
    const about = { ...prompts, model: model.path, recipe: run.recipe, ...templateSettingsOf(run, model) }
    const { template, ending, modelfile, warning } = await trainer.call(
      'exportTemplates',
      { ...about, ollama: forOllama ? OLLAMA_MODEL : undefined },
      { signal },
    )
    if (forOllama) {
      await mkdir(out)
      await writeFile(join(out, MODELFILE), `${modelfile!}${vision ? `FROM ./${MMPROJ_FILE}\n` : ''}`)
    }
    // A PEFT folder appears whole when its adapter has been checked, so its mmproj is moved in afterwards.
    const mmproj = mmprojOf(format === 'peft' ? 'merged' : format)(out)
    if (vision) await writeMmproj(vision, mmproj!, call)

    const job = {
      ...stageFor(rows.recipe, model, files.folder, supervisor.threads),
      ...{ trained: { ...trained, path }, tokens: rows.tokens, base },
      ...{ format: forOllama ? ('merged' as const) : format, out: file, template, ending, mmproj },
      text_module: model.mmproj && textModuleOf(model.mmproj),
    }
    const { read_back, ...losses } = await trainer.call('export', job, { signal, onUpdate: call.report })
    if (mmproj && format === 'peft') await rename(mmproj, mmprojOf(format)(out)!)
    const check = { ...losses, held_out: rows.held_out }
    if (template === undefined) return { check }

    const templateFile = { 'gguf-lora': templateBeside(out), peft: join(out, PEFT_TEMPLATE), merged: undefined }[
      job.format
    ]
    if (templateFile) await writeFile(templateFile, markedTemplate(template))
    const exported = templateFile ? { template: templateFile } : { model: file }
    const promptCheck = await trainer.call('checkPrompts', { ...about, exported }, { signal })
    if (!isScoredOnTask(run)) return { check: { ...check, prompts: promptCheck }, warning }

    // The trainer's memory is freed before other workers load the model. The metrics are slow to import.
    await trainer[Symbol.asyncDispose]()
    const { checkOnTask } = await import('./task-check')
    const onTask = await checkOnTask(context, { model, run, trained: job.trained }, read_back, call)
    return {
      check: { ...check, prompts: promptCheck, task: onTask.task },
      warning: [warning, onTask.warning].filter(Boolean).join(' ') || undefined,
    }
  }
  const settings = { contextSize, system, vision, question: vision && (await habitsOf(context, run)).question }
  const inLlamaCpp = (filesOf: (path: string) => LlamaCppFiles) => ({
    command: (path: string) => chatCommand(filesOf(path), settings),
    serverCommand: (path: string) => serverCommand(filesOf(path), settings),
    mmproj: (path: string) => filesOf(path).mmproj,
    companions: (path: string) => [filesOf(path).template, filesOf(path).mmproj].filter((file) => file !== undefined),
  })

  const isFull = trained.tuning === 'full'
  const merged: Exporter = {
    ...{ format: 'merged', extension: '.gguf', write: writer('merged'), caveat },
    bytes: isFull ? bytes : mergedBytes(header, await readGguf(trained.path)) + mmprojBytes,
    ...inLlamaCpp((path) => ({ model: path, mmproj: mmprojOf('merged')(path) })),
  }
  const nameInOllama = ollamaName(stemOf(run, step))
  const ollama: Exporter = {
    ...{ format: 'ollama', extension: '-ollama', bytes: merged.bytes, write: writer('ollama') },
    mmproj: mmprojOf('ollama'),
    command: (path) => createCommand(nameInOllama, path),
    install: (path) => createInOllama(nameInOllama, path, call),
  }
  const adapter: Exporter = {
    ...{ format: 'gguf-lora', extension: '.lora.gguf', bytes, write: writer('gguf-lora'), caveat },
    ...inLlamaCpp((path) => ({
      model: isAbsolute(path) ? model.path : basename(model.path),
      adapter: path,
      template: raw ? undefined : templateBeside(path),
      mmproj: mmprojOf('gguf-lora')(path),
    })),
  }
  const { hasVision, textModule = model.mmproj && textModuleOf(model.mmproj) } = readModelSpec(header)
  const multimodal = hasVision || model.mmproj ? { base, textModule, vision } : undefined
  const peft: Exporter = {
    ...{ format: 'peft', extension: '-peft', bytes, mmproj: mmprojOf('peft') },
    async write(path, out) {
      const { check, warning } = await writer('peft')(path, out)
      const ofFamily = findFamily(model.architecture)?.peftWarning?.([...(await readGguf(path)).tensors.keys()])
      return { check, warning: [warning, ofFamily].filter(Boolean).join(' ') || undefined }
    },
    command: (path) => peftCommand(path, multimodal),
    caveat: vision && processorOf(vision).difference,
    advice: vision && `Write each picture into its message's text as \`${processorOf(vision).placeholder}\`.`,
  }
  if (isRewardModel(run.recipe.method)) {
    // transformers has a class for sequence classification for only some families.
    const caveat =
      multimodal && 'This model also reads pictures, and transformers may have no class that loads it with a head.'
    const exporters = [{ ...peft, command: rewardCommand, advice: REWARD_ADVICE, caveat }]
    return { trained: 'a reward model', weights: trained.path, base: { ...model, repository }, exporters }
  }
  const whole = !vision || runsInOllama(vision) ? [merged, ollama] : [merged]
  const unlessInOllama = whole.includes(ollama) ? '' : ' of a model with which Ollama cannot read pictures'
  return {
    trained: `${isFull ? 'every weight' : 'an adapter'}${unlessInOllama}`,
    weights: trained.path,
    base: { ...model, repository },
    exporters: isFull ? whole : [adapter, ...whole, peft],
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
