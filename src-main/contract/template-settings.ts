import { z } from 'zod'

export const Thinking = z.enum(['auto', 'on', 'off'])

/** What a run's prompts depend on, besides its model's chat template. Every worker that writes a prompt is given it. */
export const TemplateSettings = z.object({
  tool_template: z.boolean().optional(),
  thinking: Thinking.optional(),
  /** The date for a template that writes one. Without it, that is today. */
  trained_at: z.iso.datetime().optional(),
})
export type TemplateSettings = z.infer<typeof TemplateSettings>

/** A model that is used without a run has the defaults. */
export function templateSettingsOf(run?: { recipe: TemplateSettings; created_at: string } | null): TemplateSettings {
  return run
    ? { tool_template: run.recipe.tool_template, thinking: run.recipe.thinking, trained_at: run.created_at }
    : {}
}
