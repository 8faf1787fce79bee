/** The formats that a run can be exported in, and the check that each export gets. */
import { z } from 'zod'

/**
 * `gguf-lora` is a LoRA adapter for llama.cpp, and `peft` is one for Hugging Face's PEFT. `merged` is a whole GGUF
 * model, and `ollama` is that model with a Modelfile. `safetensors` is a forecaster.
 */
export const ExportFormat = z.enum(['gguf-lora', 'merged', 'ollama', 'peft', 'safetensors'])
export type ExportFormat = z.infer<typeof ExportFormat>

/**
 * Verifies an export with three losses on the same rows: that of the base model (for a forecaster, of persistence),
 * that of the trained model, and that of the export as read back from disk.
 */
export const ExportCheck = z.object({
  base_loss: z.number(),
  trained_loss: z.number(),
  exported_loss: z.number(),
  rows: z.number(),
  /** False when the run held nothing out, so that training rows were scored. */
  held_out: z.boolean(),
})
export type ExportCheck = z.infer<typeof ExportCheck>

/** An improvement in loss smaller than this cannot be told from rounding error. */
const MIN_GAIN = 1e-3

/** Warns when an export keeps under 90% of the improvement in loss, as merging into quantized weights can cause. */
export function exportWarning({ base_loss, trained_loss, exported_loss }: ExportCheck): string | undefined {
  const gain = base_loss - trained_loss
  const kept = (base_loss - exported_loss) / gain
  if (gain < MIN_GAIN || kept >= 0.9) return undefined
  const share = Math.max(0, Math.floor(100 * kept))
  return `This file keeps only ${share}% of what training gained. The adapter alone keeps all of it.`
}
