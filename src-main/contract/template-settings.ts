import { z } from 'zod'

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
})
export type TemplateSettings = z.infer<typeof TemplateSettings>

type StoredRun = { recipe: TemplateSettings; created_at: string } & Pick<TemplateSettings, 'legacy_prompts'>

/** A model that is used without a run has the defaults. */
export function templateSettingsOf(run?: StoredRun | null): TemplateSettings {
  if (!run) return {}
  const { recipe, created_at, legacy_prompts } = run
  return { tool_template: recipe.tool_template, thinking: recipe.thinking, trained_at: created_at, legacy_prompts }
}
