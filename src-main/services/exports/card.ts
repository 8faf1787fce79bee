/** The model card of an export. It is meant to be shared, so it names files without their folders. */
import { basename } from 'node:path'
import { stringify } from 'yaml'
import { type ExportCheck, type ExportFormat, picturesMatch, promptsMatch, taskScoreText } from '../../contract/export'
import type { Recipe } from '../../contract/recipe'
import { disabledBy } from '../../contract/recipe-rules'
import type { Run } from '../../contract/run'
import { version } from '../../formats/installation'

const SETTINGS: (keyof Recipe)[] = [
  'method',
  'tuning',
  'rank',
  'alpha',
  'targets',
  'learning_rate',
  'batch_size',
  'max_length',
  'image_size',
  'seed',
  'system',
]

/** The phrase that identifies a model card as one that Whetstone wrote, and so may overwrite. */
export const CARD_MARK = 'Trained with Whetstone'

/** Escapes text, so that Markdown shows it literally and on one line. */
const escaped = (text: string) => text.replace(/\s+/g, ' ').replace(/[\\`*_[\]<>|#&!~]/g, '\\$&')

function fenced(text: string): string {
  const fence = '`'.repeat(Math.max(2, ...[...text.matchAll(/`+/g)].map(([run]) => run.length)) + 1)
  return `${fence}\n${text}\n${fence}`
}

export interface CardFacts {
  run: Run
  step: number
  format: ExportFormat
  /** The base model, and its hub repository if it has one. A forecaster has no base model. */
  base?: { name: string; quant: string; sha256: string; repository: string | undefined } | undefined
  check: ExportCheck
  warning: string | undefined
  command: string
  server_command?: string | undefined
  advice?: string | undefined
}

export function modelCard(facts: CardFacts): string {
  const { run, step, format, base, check, warning, command, server_command } = facts
  const { recipe, data } = run
  const header = {
    base_model: base?.repository,
    library_name: format === 'peft' ? 'peft' : base && 'gguf',
    tags: ['whetstone', recipe.method],
  }
  const settings = SETTINGS.filter((key) => !disabledBy(key, recipe)).map((key) => [key, recipe[key]] as const)
  const losses = [check.base_loss, check.trained_loss, check.exported_loss].map((loss) => loss.toFixed(4))
  const start = check.continued ? 'before this stage' : base ? 'base model' : 'persistence'
  return [
    `---\n${stringify(header)}---`,
    `# ${escaped(run.name)}`,
    base &&
      `A fine-tune of ${escaped(base.name)} (${escaped(base.quant)}, SHA-256 ${base.sha256}), whose licence also covers it.`,
    `${CARD_MARK} ${version()} for ${step} steps, on ${data?.train_rows} rows of ${escaped(basename(recipe.data))}.`,
    '## Run it',
    fenced([command, server_command].filter(Boolean).join('\n')),
    format === 'peft' &&
      check.prompts &&
      "Set the tokenizer's `chat_template` to the text of `chat_template.jinja`, which builds the prompts of training.",
    facts.advice,
    '## Check',
    taskScoreText(check),
    `The loss on ${check.rows} ${check.held_out ? 'held-out' : 'training'} ${check.rows === 1 ? 'row' : 'rows'}. Lower is better.`,
    `| ${start} | as trained | this export, read back |\n| --- | --- | --- |\n| ${losses.join(' | ')} |`,
    picturesMatch(check),
    promptsMatch(check),
    warning && escaped(warning),
    '## Settings',
    `${fenced(stringify(Object.fromEntries(settings)).trimEnd())}\n`,
  ]
    .filter(Boolean)
    .join('\n\n')
}
