/** How a recipe's fields bear on one another: defaults that depend on the method, and fields that cannot go together. */
import { closest } from 'fastest-levenshtein'
import { forAgents } from './agent-recipe'
import { WhetstoneError } from './errors'
import { forForecasts } from './forecast-recipe'
import { isAgent, type Method } from './methods'
import { MAX_EPOCHS, Recipe } from './recipe'
import type { Condition } from './recipe-field'

/** Of a forecaster that goes on from another. */
const FINE_TUNING_RATE = 5e-4

type Fields = Record<string, unknown>

/** Defaults that suit only some runs. docs/methods.md says how they were chosen. Later entries win. */
export const specialDefaults: [when: Condition, defaults: Partial<Recipe>][] = [
  [{ method: ['text'] }, { epochs: 1, max_length: 512 }],
  [{ method: ['dpo', 'kto'] }, { learning_rate: 2e-4 }],
  [forAgents, { epochs: 1, schedule: 'constant' }],
  [{ method: ['grpo'] }, { loss: 'grpo', batch_size: 32, learning_rate: 1e-4 }],
  [
    { method: ['grpo'], loss: ['gspo'] },
    { clip_low: 3e-4, clip_high: 4e-4 },
  ],
  [{ method: ['agent_dpo'] }, { min_reward_gap: 0.2, learning_rate: 2e-4 }],
  [forForecasts, { eval_fraction: 0.2, epochs: 15, max_steps: 1000, learning_rate: 2e-3 }],
  [{ tuning: ['full'] }, { learning_rate: 1e-4 }],
  [{ tuning: ['full'], method: ['dpo', 'kto'] }, { learning_rate: 3e-5 }],
  [
    { tuning: ['full'], init: ['random'] },
    { learning_rate: 1e-3, warmup_steps: 20 },
  ],
]

function defaultOf(key: keyof Recipe): unknown {
  return Recipe.shape[key].safeParse(undefined).data
}

/** The first field of a condition that is not met. */
function unmet(condition: Condition, fields: Fields): keyof Recipe | undefined {
  const keys = Object.keys(condition) as (keyof Recipe)[]
  return keys.find((key) => !condition[key]!.includes((fields[key] ?? defaultOf(key)) as string))
}

export function specialDefaultsFor(fields: Fields): Partial<Recipe> {
  const met = specialDefaults.reduce<Partial<Recipe>>(
    (all, [when, defaults]) => (unmet(when, fields) ? all : { ...all, ...defaults }),
    {},
  )
  const isForecast = fields.method === 'forecast'
  // An agent or a forecaster that is given a number of steps takes them all, however few its tasks or frames.
  if (fields.max_steps !== undefined && (isForecast || !unmet(forAgents, fields))) met.epochs = MAX_EPOCHS
  if (isForecast && fields.epochs !== undefined) delete met.max_steps
  if (isForecast && fields.from !== undefined) met.learning_rate = FINE_TUNING_RATE
  return met
}

/** The field whose value leaves `key` with no effect, if there is one. */
export function overruledBy(key: keyof Recipe, fields: Fields): keyof Recipe | undefined {
  return unmet((Recipe.shape[key].meta()?.only ?? {}) as Condition, fields)
}

/** A sentence for each field that was changed to no effect. */
export function idleFields(recipe: Recipe): string[] {
  return (Object.keys(Recipe.shape) as (keyof Recipe)[]).flatMap((key) => {
    const other = recipe[key] !== defaultOf(key) && overruledBy(key, recipe)
    return other ? `\`${key}\` has no effect, since \`${other}\` is ${recipe[other] as string}.` : []
  })
}

export function keepsBest({ keep_best, patience }: Recipe): boolean {
  return keep_best || patience !== undefined
}

/** The first is the method's default. */
export function lossesOf(method: Method): Recipe['loss'][] {
  return method === 'grpo' ? ['grpo', 'gspo', 'minirl'] : ['sigmoid', 'ipo']
}

/** Why a recipe for an agent cannot be run, with what to do about it. */
function agentFault(recipe: Recipe): [string, string] | undefined {
  const { method, tuning, batch_size, group_size, environment, mcp_config, max_new_tokens, max_length } = recipe
  if (tuning === 'full') return ['An agent is trained as an adapter.', 'Set `tuning` to lora.']
  if (method === 'grpo' && batch_size % group_size !== 0) {
    const fitting = group_size * Math.ceil(batch_size / group_size)
    return [
      `A batch of ${batch_size} episodes does not hold whole groups of ${group_size}.`,
      `Set \`batch_size\` to ${fitting}, or change \`group_size\`.`,
    ]
  }
  if (environment === 'mcp' && !mcp_config) {
    return ['The recipe has no "mcp_config".', 'Add it. It names a JSON file with an `mcpServers` map.']
  }
  if (max_new_tokens < max_length) return undefined
  return ['The longest reply leaves no room for a prompt.', 'Lower `max_new_tokens`, or raise `max_length`.']
}

function checkAgreement(recipe: Recipe): Recipe {
  const { method, loss } = recipe
  if (method !== 'forecast' && recipe.model === undefined) {
    throw new WhetstoneError(
      'bad_recipe',
      'The recipe has no "model".',
      'Add it: a model id, a hub repository or a path.',
    )
  }
  if (!overruledBy('loss', recipe) && !lossesOf(method).includes(loss)) {
    const hint = `Choose one of ${lossesOf(method).join(', ')}.`
    throw new WhetstoneError('bad_recipe', `The method ${method} has no loss ${loss}.`, hint)
  }
  const fault = isAgent(method) && agentFault(recipe)
  if (fault) throw new WhetstoneError('bad_recipe', ...fault)
  if (recipe.adapter !== undefined && (recipe.from !== undefined || overruledBy('adapter', recipe))) {
    const hint = 'It needs a language model, `tuning: lora`, and no `from`.'
    throw new WhetstoneError('bad_recipe', 'This recipe cannot start from an adapter.', hint)
  }
  if (recipe.init === 'random' && (recipe.from !== undefined || overruledBy('init', recipe))) {
    const hint = 'It needs `tuning: full`, the method `text` or `sft`, and no `from`.'
    throw new WhetstoneError('bad_recipe', 'This recipe cannot start from random weights.', hint)
  }
  return recipe
}

/** A number in quotes, where the field takes no text. */
function unquoted(key: keyof Recipe, value: unknown): unknown {
  const isNumeral = typeof value === 'string' && /^-?\d+(\.\d+)?(e-?\d+)?$/i.test(value)
  return isNumeral && !Recipe.shape[key].safeParse(value).success ? Number(value) : value
}

/** Checks a recipe and fills in its defaults. A key left empty in YAML counts as not given. */
export function parseRecipe(fields: Fields): Recipe {
  const keys = Object.keys(Recipe.shape)
  const unknown = Object.keys(fields).find((key) => !keys.includes(key))
  if (unknown !== undefined) {
    const nearest = closest(unknown.slice(0, 64).toLowerCase(), keys)
    throw new WhetstoneError('bad_recipe', `The recipe has an unknown key "${unknown}".`, `Did you mean "${nearest}"?`)
  }

  const given = Object.fromEntries(
    Object.entries(fields)
      .filter(([, value]) => value != null)
      .map(([key, value]) => [key, unquoted(key as keyof Recipe, value)]),
  )
  const parsed = Recipe.safeParse({ ...specialDefaultsFor(given), ...given })
  if (parsed.success) return checkAgreement(parsed.data)

  const issue = parsed.error.issues[0]!
  const key = issue.path[0] as keyof Recipe
  const help = Recipe.shape[key].meta()?.description ?? ''
  if (given[key] === undefined) throw new WhetstoneError('bad_recipe', `The recipe has no "${key}".`, `Add it. ${help}`)
  throw new WhetstoneError('bad_recipe', `The recipe's "${key}" is not valid. ${issue.message}.`, `Correct it. ${help}`)
}
