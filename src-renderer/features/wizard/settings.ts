/** The wizard's settings. They are derived from the recipe's schema, so a new field appears automatically. */
import { Layout } from '@contract/dataset'
import { isPromptsOnly } from '@contract/environments'
import { toFailure } from '@contract/errors'
import { Settings } from '@contract/forecaster'
import { describeMethods, hasTeacherPass, Method, methods, methodsWhere } from '@contract/methods'
import type { MethodSpec } from '@contract/methods/spec'
import { MAX_EPOCHS, Recipe } from '@contract/recipe'
import { disabledBy, parseRecipe } from '@contract/recipe-rules'
import { specialDefaultsFor } from '@contract/recipe-defaults'
import { Role } from '@contract/roles'
import { traitsOf } from '@contract/run-kinds'
import { type SuitedDefaults, suitedKeys } from '@contract/suited-defaults'
import { z } from 'zod'
import { metricsAsText, metricsOf } from './metrics-text'

type Key = keyof Recipe
type Fields = Record<string, unknown>

export interface Setting {
  key: Key
  title: string
  description: string
  kind: 'number' | 'choice' | 'switch' | 'file' | 'text' | 'prose' | 'checkboxes' | 'metrics' | 'metric' | 'role'
  choices: string[]
  /** The default as text. Empty when the field has none. */
  initial: string
  /** What a blank field shows when there is no `initial`. */
  placeholder?: string
  /** The valid range in words, such as "a whole number from 1 to 512". */
  accepts: string
}

/** Recipe keys that the environment, data and model steps set. The settings form never shows them. */
const keysFromEarlierSteps: Key[] = [
  'from',
  'on_policy',
  'model',
  'quant',
  'data',
  'more_data',
  'map',
  ...Layout.keyof().options,
  'clean',
  'environment',
  'mcp_config',
  'tools',
  'mcp_folder',
  'mcp_reset',
  'variables',
  'axes',
  'region',
  'depths',
  'dates',
  'coarsen',
]

/** Among a form's decided fields, these keep it from asking about pictures. */
export const WITHOUT_PICTURES = { image_size: undefined, picture_dropout: undefined }

/** Recipe keys that are shown at the top of the form, outside any collapsible section. */
const basicKeys: Key[] = [
  'method',
  ...Role.options,
  'system',
  'image_size',
  'epochs',
  'learning_rate',
  'eval_fraction',
  'sample_replies',
  'rollout_steps',
]
const SCORING_FOLD = 'Scoring and checkpoints'

/** The collapsible sections of the settings step. The last one holds every field that the others do not list. */
export const folds: { title: string; keys?: Key[] }[] = [
  {
    title: 'Episodes',
    keys: [
      'group_size',
      'temperature',
      'max_new_tokens',
      'max_turns',
      'grammar',
      'retries',
      'hint_share',
      'tool_seconds',
      'judge',
      'judge_model',
    ],
  },
  { title: 'Model', keys: ['width', 'modes', 'layers', 'local_branch', 'input_steps', 'periodic'] },
  {
    title: 'Learning-rate schedule',
    keys: ['schedule', 'warmup_steps', 'schedule_floor', 'cycle_steps', 'cycle_growth'],
  },
  {
    title: SCORING_FOLD,
    keys: [
      'metrics',
      'schema',
      'eval_data',
      'eval_sheet',
      'hold_out_like',
      'score_rows',
      'eval_every',
      'lead_steps',
      'best_metric',
      'patience',
      'keep_best',
      'checkpoint_every',
      'checkpoint_minutes',
      'keep_checkpoints',
    ],
  },
  { title: 'Expert settings' },
]

/** Returns the collapsible section that holds a setting, or undefined if the setting is always visible. */
export function foldOf(key: Key, { method, environment }: Fields): (typeof folds)[number] | undefined {
  const marksReplies = (key === 'judge' || key === 'judge_model') && !traitsOf({ method }).hasEpisodes
  if (marksReplies) return folds.find(({ title }) => title === SCORING_FOLD)
  if (key === 'max_new_tokens' && !traitsOf({ method }).hasEpisodes) return folds.at(-1)
  // Keep `max_steps` visible if the method gives it a default, because it then decides the run's length.
  return basicKeys.includes(key) || (key === 'max_steps' && key in specialDefaultsFor({ method, environment }))
    ? undefined
    : folds.find(({ keys }) => keys?.includes(key) ?? true)
}

/** The settings of one collapsible section: those that it lists, in its order, and then any others that it holds. */
export function settingsIn(fold: (typeof folds)[number], settings: Setting[], recipe: Fields): Setting[] {
  const place = ({ key }: Setting) => (fold.keys?.includes(key) ? fold.keys.indexOf(key) : settings.length)
  return settings.filter(({ key }) => foldOf(key, recipe) === fold).sort((one, other) => place(one) - place(other))
}

type Field = z.core.JSONSchema.JSONSchema
const fields = z.toJSONSchema(Recipe, { io: 'input' }).properties as Record<string, Field>

function accepts({ type, minimum, exclusiveMinimum, maximum = Infinity, anyOf }: Field): string {
  if (anyOf) return anyOf.map((each) => (typeof each.const === 'string' ? each.const : accepts(each))).join(', or ')
  const noun = type === 'integer' ? 'a whole number' : 'a number'
  const bounded = maximum < Number.MAX_SAFE_INTEGER
  if (minimum === undefined) return `${noun} above ${exclusiveMinimum}${bounded ? ` and up to ${maximum}` : ''}`
  return bounded ? `${noun} from ${minimum} to ${maximum}` : `${noun}, ${minimum} or more`
}

function kindOf(key: string, { enum: choices, type }: Field): Setting['kind'] {
  if (choices) return 'choice'
  if (Role.safeParse(key).success) return 'role'
  if (key === 'metrics') return 'metrics'
  if (key === 'best_metric') return 'metric'
  if (type === 'array') return 'checkboxes'
  if (key === 'system') return 'prose'
  if (key === 'eval_sheet') return 'text'
  return type === 'string'
    ? key === 'eval_data' || key === 'adapter' || key === 'schema'
      ? 'file'
      : 'text'
    : type === 'boolean'
      ? 'switch'
      : 'number'
}

/** The form lists the choices of these settings itself, so their help does not say how to name them. */
const formHelp: Partial<Record<string, string>> = {
  metrics: 'How replies to held-out rows are scored. Automatic suits the data. The first ticked is the headline.',
  reward_model: 'A reward model that you have trained. Training raises the scores that it gives.',
}

const allSettings: Setting[] = Object.entries(fields)
  .filter(([key]) => !keysFromEarlierSteps.includes(key as Key))
  .map(([key, field]) => ({
    key: key as Key,
    title: field.title ?? key,
    description: formHelp[key] ?? field.description ?? '',
    kind: kindOf(key, field),
    choices: (field.enum ?? (field.items as Field | undefined)?.enum ?? []).map(String),
    initial: String(
      (field.default as string | number | boolean | undefined) ?? (key === 'targets' ? 'q,k,v,o,gate,up,down' : ''),
    ),
    accepts: accepts(field),
  }))

/** Bare prompts get one reply each, with no tools, so these have nothing to act on. */
const keysOfEnvironments: Key[] = ['max_turns', 'grammar', 'retries', 'hint_share', 'tool_seconds', 'parallel_episodes']

/**
 * The methods that learn from a kind of data, with the default first. Bare prompts need one that gives a model a role,
 * and an environment needs one that has no teacher. A teacher can also answer bare prompts, to make examples of them.
 */
export function methodsFor(data: MethodSpec['data'], environment: unknown): Method[] {
  const suitsTasks = ({ settings }: MethodSpec) =>
    isPromptsOnly(environment) ? Role.options.some((role) => settings.includes(role)) : !settings.includes('teacher')
  const own = methodsWhere((spec) => spec.data === data && (data !== 'tasks' || suitsTasks(spec)))
  return data === 'tasks' && isPromptsOnly(environment) ? [...own, ...Method.options.filter(hasTeacherPass)] : own
}

/** The method that the user has `typed`, if it suits the data, or else the default. */
export function chosenMethod(data: MethodSpec['data'], environment: unknown, typed: string | undefined): Method {
  const suitable = methodsFor(data, environment)
  return suitable.find((name) => name === typed) ?? suitable[0]!
}

/** Returns the settings that apply to this partial recipe, with the defaults and choices that suit it. */
export function settingsFor(recipe: Fields): Setting[] {
  const defaults = specialDefaultsFor(recipe) as Record<string, number | undefined>
  const known = Method.safeParse(recipe.method).data
  const data = isPromptsOnly(recipe.environment) ? 'tasks' : known && methods[known].data
  const suitable = data ? methodsFor(data, recipe.environment) : []
  const choices: Partial<Record<Key, string[]>> = {
    method: suitable,
    loss: known ? [...methods[known].losses] : [],
  }
  // The user chooses the method only where several can learn from the data.
  const method = suitable.length > 1 && { initial: suitable[0]!, description: describeMethods(suitable) }
  return allSettings
    .filter(({ key }) => (key === 'method' ? method : !disabledBy(key, recipe)))
    .filter(({ key }) => !isPromptsOnly(recipe.environment) || !keysOfEnvironments.includes(key))
    .map((setting) => ({
      ...setting,
      choices: choices[setting.key] ?? setting.choices,
      initial: String(defaults[setting.key] ?? setting.initial),
      // Under a step limit alone, the default is a ceiling that stands for "no limit".
      ...(setting.key === 'epochs' && defaults.epochs === MAX_EPOCHS && { initial: '' }),
      ...(setting.key === 'method' && method),
      ...(setting.key === 'image_size' && { placeholder: 'Automatic' }),
    }))
}

/** Shows the defaults that depend on the model and the data. They are blank until an estimate has brought them. */
export function withSuitedDefaults(
  settings: Setting[],
  recipe: Fields,
  defaults: SuitedDefaults | undefined,
): Setting[] {
  return settings.map((setting) => {
    const key = suitedKeys(recipe).find((suited) => suited === setting.key)
    if (!key) return setting
    // A list of choices has no blank entry.
    const unknown = setting.kind === 'choice' ? setting.initial : ''
    return { ...setting, initial: String(defaults?.[key] ?? unknown), placeholder: 'Automatic' }
  })
}

function valueOf({ kind }: Setting, text: string): unknown {
  if (kind === 'number') return text.toLowerCase() === 'auto' ? 'auto' : Number(text)
  if (kind === 'switch') return text === 'true'
  if (kind === 'metrics') return metricsOf(text)
  return kind === 'checkboxes' ? text.split(',') : text
}

/**
 * Parses the form's text into recipe fields, with an error message for each invalid value. A blank value takes the
 * default. `decided` holds the fields that earlier steps fixed, which the form does not ask for.
 */
export function readSettings(typed: Record<string, string>, decided: Fields) {
  const choices = Object.fromEntries(
    allSettings
      .filter(({ key, kind }) => (kind === 'choice' || kind === 'role') && typed[key])
      .map(({ key }) => [key, typed[key]]),
  )
  const lengths = { max_steps: typed.max_steps?.trim() || undefined, epochs: typed.epochs?.trim() || undefined }
  const isOpen = (key: Key) => !(key in decided) && !(key === 'eval_fraction' && decided.eval_data)
  const settings = settingsFor({ ...choices, ...lengths, ...decided }).filter(({ key }) => isOpen(key))
  const values: Fields = {}
  const errors: Record<string, string> = {}
  for (const setting of settings) {
    const { key, kind, accepts, choices } = setting
    const text = kind === 'prose' && typed[key]?.trim() ? typed[key] : typed[key]?.trim()
    // Pass an empty system prompt explicitly, because an omitted one would be inherited from the earlier stage.
    if (kind === 'prose' && text === '' && decided.from) values[key] = ''
    // Ignore a choice left over from another method, so that this method's default applies.
    if (!text || (kind === 'choice' && !choices.includes(text))) continue
    if (kind === 'checkboxes' && text === setting.initial) continue
    if (Recipe.shape[key].safeParse(valueOf(setting, text)).success) values[key] = valueOf(setting, text)
    else if (kind !== 'number') errors[key] = 'Choose another.'
    else errors[key] = `Enter ${accepts}${text.includes(',') ? ', with no comma' : ''}.`
  }
  const recipe = { ...values, ...decided }
  // Bare prompts are chosen as an environment, even for a method that plays no episodes.
  if (isPromptsOnly(recipe.environment) && !traitsOf(recipe).hasEpisodes) delete recipe.environment
  return { settings, recipe, errors, conflict: findConflict(recipe) }
}

const shapeKeys = ['tuning', 'rank', 'alpha', 'targets', 'periodic', ...Settings.keyof().options]

/**
 * Splits a run's recipe into the fields that the form can edit (`inherited`) and those that it cannot (`decided`). A
 * stage that continues another run cannot change the shape of its adapter or its forecaster.
 */
export function splitForForm(recipe: Fields): { decided: Fields; inherited: Record<string, string> } {
  const fixed = ['method', ...(recipe.from ? shapeKeys : [])]
  const isAsked = (key: string) => !fixed.includes(key) && allSettings.some((setting) => setting.key === key)
  const entries = Object.entries(recipe)
  return {
    decided: {
      // A run that had pictures has their size in its recipe, and any other has no use for one.
      ...(recipe.image_size === undefined && WITHOUT_PICTURES),
      ...Object.fromEntries(entries.filter(([key]) => !isAsked(key))),
    },
    inherited: Object.fromEntries(
      entries
        .filter(([key]) => isAsked(key))
        .map(([key, value]) => [key, key === 'metrics' ? metricsAsText(value as string[]) : String(value)]),
    ),
  }
}

/** Validates the whole recipe, and returns the failure if fields that are valid alone conflict with each other. */
function findConflict(recipe: Fields) {
  try {
    parseRecipe(recipe)
    return undefined
  } catch (error) {
    return toFailure(error)
  }
}
