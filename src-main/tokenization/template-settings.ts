/** Makes a model's templates give the prompts of one run, on any day and in any worker. */
import type { TemplateSettings } from '../contract/template-settings'
import { withPreamble } from './jinja'

interface Templates {
  template: string | undefined
  toolTemplate?: string | undefined
  thinking?: boolean | undefined
  isLegacy?: boolean | undefined
  vision?: TemplateSettings['vision']
}

/** Gives a template that writes the date the day of training. It would otherwise write the day of the request. */
function fixedDate(date: Date): string {
  const twoDigits = (value: number) => String(value).padStart(2, '0')
  const fields = {
    Y: String(date.getFullYear()),
    m: twoDigits(date.getMonth() + 1),
    d: twoDigits(date.getDate()),
    b: date.toLocaleString('en-US', { month: 'short' }),
    B: date.toLocaleString('en-US', { month: 'long' }),
    H: twoDigits(date.getHours()),
    M: twoDigits(date.getMinutes()),
  }
  const replacements = Object.entries(fields).map(([code, text]) => ` | replace('%${code}', '${text}')`)
  return `
{%- macro strftime_now(pattern) %}{{ pattern${replacements.join('')} }}{% endmacro %}
{%- set date_string = whetstone_undefined %}`
}

export function withSettings<Model extends Templates>(
  model: Model,
  { tool_template = true, thinking = 'auto', trained_at, legacy_prompts, vision }: TemplateSettings,
): Model {
  const dated = (source: string | undefined) =>
    trained_at && source && /strftime_now|date_string/.test(source)
      ? withPreamble(fixedDate(new Date(trained_at)), source)
      : source
  const toolTemplate = tool_template ? dated(model.toolTemplate) : undefined
  return {
    ...model,
    template: dated(model.template),
    toolTemplate,
    thinking: thinking === 'auto' ? undefined : thinking === 'on',
    isLegacy: legacy_prompts,
    vision,
  }
}
