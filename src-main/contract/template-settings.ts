import { z } from 'zod'
import { type Mmproj, Vision } from './picture'

export const Thinking = z.enum(['auto', 'on', 'off'])

/** What a run's prompts depend on, besides its model's chat template. Every worker that writes a prompt is given it. */
export const TemplateSettings = z.object({
  tool_template: z.boolean().optional(),
  thinking: Thinking.optional(),
  /** The date for a template that writes one. Without it, that is today. */
  trained_at: z.iso.datetime().optional(),
  /**
   * Set for a run that was stored before recipes had `thinking`. Its template writes values as JavaScript does, its
   * reasoning is in `<think>` tags, and its calls have the template's syntax only if that is JSON.
   */
  legacy_prompts: z.boolean().optional(),
  /** Without it, a conversation that has pictures is refused. */
  vision: Vision.optional(),
})
export type TemplateSettings = z.infer<typeof TemplateSettings>

interface StoredRun extends Pick<TemplateSettings, 'legacy_prompts'> {
  recipe: TemplateSettings & Pick<Vision, 'image_size'>
  created_at: string
}

type Seeing = { mmproj?: Mmproj | undefined }

export function visionOf({ mmproj }: Seeing, recipe?: Pick<Vision, 'image_size'>): Vision | undefined {
  return mmproj && { ...mmproj, image_size: recipe?.image_size }
}

/** A model that is used without a run has the defaults. */
export function templateSettingsOf(run: StoredRun | null | undefined, model: Seeing): TemplateSettings {
  const vision = visionOf(model, run?.recipe)
  if (!run) return { vision }
  const { recipe, created_at, legacy_prompts } = run
  const { tool_template, thinking } = recipe
  return { tool_template, thinking, trained_at: created_at, legacy_prompts, vision }
}
