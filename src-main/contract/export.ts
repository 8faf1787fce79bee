/** The formats that a run can be exported in, and the check that each export gets. */
import { z } from 'zod'
import { metricFigure, metricLabel } from './score-text'
import { Difference } from './task-metrics'

/**
 * `gguf-lora` is a LoRA adapter for llama.cpp, and `peft` is one for Hugging Face's PEFT. `merged` is a whole GGUF
 * model, and `ollama` is that model with a Modelfile. `safetensors` is a forecaster.
 */
export const ExportFormat = z.enum(['gguf-lora', 'merged', 'ollama', 'peft', 'safetensors'])
export type ExportFormat = z.infer<typeof ExportFormat>

/** Whether llama.cpp, given an export's chat template, builds the tokens that some of the run's prompts had. */
export const PromptCheck = z.object({
  checked: z.number(),
  matching: z.number(),
  /** Describes the first difference. */
  difference: z.string().optional(),
})
export type PromptCheck = z.infer<typeof PromptCheck>

/** The score of the trained model and of the export on the same held-out rows, by the run's headline metric. */
export const TaskCheck = z.object({
  metric: z.string(),
  rows: z.number(),
  trained: z.number(),
  exported: z.number(),
  /** The export's score minus the trained model's. */
  difference: Difference,
})
export type TaskCheck = z.infer<typeof TaskCheck>

/**
 * Verifies an export with three losses on the same rows: that of the model as the run began (for a forecaster, of
 * persistence), that of the trained model, and that of the export as read back from disk.
 */
export const ExportCheck = z.object({
  base_loss: z.number(),
  trained_loss: z.number(),
  exported_loss: z.number(),
  rows: z.number(),
  /** False when the run held nothing out, so that training rows were scored. */
  held_out: z.boolean(),
  /** True when the run began from an adapter, such as an earlier stage's. `base_loss` is then with that adapter. */
  continued: z.boolean().optional(),
  /** How many pictures those rows hold. They were encoded with the exported mmproj for the export's loss. */
  pictures: z.number().optional(),
  /** Absent for a model that takes no conversation. */
  prompts: PromptCheck.optional(),
  /** Absent for a run that is not scored on a task. */
  task: TaskCheck.optional(),
})
export type ExportCheck = z.infer<typeof ExportCheck>

export function promptWarning({ prompts }: ExportCheck): string | undefined {
  if (!prompts || prompts.matching === prompts.checked) return undefined
  const { checked, matching, difference } = prompts
  return `In llama.cpp, ${checked - matching} of ${checked} sample prompts would not be as they were in training. ${difference}`
}

/** A sentence for an export whose sample prompts all match. */
export function promptsMatch({ prompts }: ExportCheck): string | undefined {
  if (!prompts?.checked || prompts.matching < prompts.checked) return undefined
  return `llama.cpp builds the prompts of training token for token (${prompts.matching} of ${prompts.checked} samples).`
}

/** A sentence for an export whose mmproj has been checked. One that fails the check is never delivered. */
export function picturesMatch({ pictures }: ExportCheck): string | undefined {
  if (!pictures) return undefined
  return `The exported mmproj gives the features of training (${pictures} ${pictures === 1 ? 'picture' : 'pictures'}).`
}

export function pictureWarning({ pictures }: ExportCheck): string | undefined {
  return pictures === 0
    ? "The loss was checked without pictures, since the run's have been moved or changed."
    : undefined
}

/** A sentence that gives the two scores on the task. */
export function taskScoreText({ task }: ExportCheck): string | undefined {
  if (!task) return undefined
  const { metric, rows } = task
  const [trained, exported] = [task.trained, task.exported].map((value) => metricFigure(metric, value))
  return `Score (${metricLabel(metric)}) on ${rows} held-out ${rows === 1 ? 'row' : 'rows'}: trained ${trained}, exported ${exported}.`
}

/** Warns when the whole 95% interval of the export's difference from the trained model is below zero. */
export function taskWarning({ task }: ExportCheck): string | undefined {
  if (!task || task.difference.interval[1] >= 0) return undefined
  const [trained, exported] = [task.trained, task.exported].map((value) => metricFigure(task.metric, value))
  return `This file scores ${exported} for ${metricLabel(task.metric)} where the run scores ${trained}, which is too large a fall to be chance.`
}

/** An improvement in loss smaller than this cannot be told from rounding error. */
const MIN_GAIN = 1e-3

/** A run that gained nothing has no gain to keep. Its export's loss may exceed its own by this share. */
const MAX_RISE = 0.1

/** Warns when an export keeps under 90% of the improvement in loss, as merging into quantized weights can cause. */
export function exportWarning({ base_loss, trained_loss, exported_loss }: ExportCheck): string | undefined {
  const gain = base_loss - trained_loss
  if (gain < MIN_GAIN) {
    if (exported_loss - trained_loss <= MAX_RISE * trained_loss + MIN_GAIN) return undefined
    return 'This file scores worse than the run that it was made from. The adapter alone scores the same.'
  }
  const kept = (base_loss - exported_loss) / gain
  if (kept >= 0.9) return undefined
  const share = Math.max(0, Math.floor(100 * kept))
  return `This file keeps only ${share}% of what training gained. The adapter alone keeps all of it.`
}
