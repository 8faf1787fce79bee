/** Parses a recipe, and applies the rules that involve more than one of its keys. */
import { closest } from 'fastest-levenshtein'
import { isPromptsOnly } from './environments'
import { WhetstoneError } from './errors'
import { isRewardModel, methodOf, methods, type RunKindName, specOfKind } from './methods'
import { comparesEpisodes } from './methods/spec'
import { Recipe } from './recipe'
import { defaultOf, specialDefaultsFor, unmetKey } from './recipe-defaults'
import type { Condition } from './recipe-field'
import { Role } from './roles'
import { runKindName, traitsOf } from './run-kinds'
import { metricListFault, metricNameOf, rankingMetric } from './scoring-recipe'

type Fields = Record<string, unknown>
type Fault = [message: string, hint: string]

/** The key whose value makes `key` have no effect, such as `method` for `beta` under SFT. Undefined when it has one. */
export function disabledBy(key: keyof Recipe, fields: Fields): keyof Recipe | undefined {
  const unmet = ((Recipe.shape[key].meta()?.only ?? []) as Condition[]).map((only) => unmetKey(only, fields))
  return unmet.includes(undefined) ? undefined : unmet[0]
}

/** The roles that a recipe names a model for, and that its method has a use for. */
export function rolesOf(recipe: Recipe): Role[] {
  return Role.options.filter((role) => recipe[role] !== undefined && !disabledBy(role, recipe))
}

/** The share of each picture's tokens that a training step leaves out. */
export function pictureDropoutOf(recipe: Recipe): number {
  return disabledBy('picture_dropout', recipe) ? 0 : (recipe.picture_dropout ?? 0)
}

/** A warning for each key that was changed from its default but has no effect. */
export function unusedKeyWarnings(recipe: Recipe): string[] {
  return (Object.keys(Recipe.shape) as (keyof Recipe)[]).flatMap((key) => {
    // A recipe that asks for no metrics gets what it asks for under any method.
    if (recipe[key] === defaultOf(key) || (key === 'metrics' && recipe.metrics?.length === 0)) return []
    const other = disabledBy(key, recipe)
    const reason = other
      ? `\`${other}\` is ${(recipe[other] as string | undefined) ?? 'not set'}`
      : idleScoringReason(key, recipe)
    return reason ? `\`${key}\` has no effect, since ${reason}.` : []
  })
}

/** Why a key about scoring has no effect, although the method has a use for it. */
function idleScoringReason(key: keyof Recipe, recipe: Recipe): string | undefined {
  if (disabledBy('metrics', recipe)) return undefined
  const isJudged = listedMetrics(recipe).includes('judge')
  if ((key === 'judge' || key === 'judge_model') && !isJudged) return '`metrics` does not list it'
  if (key === 'score_rows' && recipe.metrics && listedMetrics(recipe).length === 0) return '`metrics` is empty'
  return undefined
}

/** The metrics that a recipe names: those in `metrics`, and `best_metric` if that is not among them. */
export function listedMetrics(recipe: Recipe): string[] {
  if (disabledBy('metrics', recipe)) return []
  const [listed, best] = [recipe.metrics ?? [], rankingMetric(recipe)]
  const lacksBest = best !== undefined && !listed.map(metricNameOf).includes(best)
  return [...new Set(lacksBest ? [...listed, recipe.best_metric!] : listed)]
}

/** Whether the run uses its best checkpoint and not its last. Early stopping implies it, and so does `best_metric`. */
export function keepsBest(recipe: Recipe): boolean {
  const namesBest = recipe.best_metric !== undefined && !disabledBy('best_metric', recipe)
  return recipe.keep_best || recipe.patience !== undefined || namesBest
}

/** Why the metrics that a recipe names cannot be used, whatever its data. */
function scoringFault(recipe: Recipe): Fault | undefined {
  const listed = listedMetrics(recipe)
  if (listed.includes('judge') && recipe.judge === undefined) {
    return ['The metric "judge" has no model to ask.', 'Set `judge` to a model or an OpenAI-compatible address.']
  }
  return metricListFault(listed)
}

function headFault({ method, tuning }: Recipe): Fault | undefined {
  if (!isRewardModel(method) || tuning === 'lora') return undefined
  return ['A reward model is trained as an adapter.', 'Set `tuning` to lora.']
}

function teacherFault(recipe: Recipe): Fault | undefined {
  if (disabledBy('teacher', recipe) || recipe.teacher !== undefined) return undefined
  return ['The recipe has no "teacher".', 'Set `teacher` to a larger model of the same family, or to a run of one.']
}

/** Why a recipe for an agent cannot be run, with what to do about it. */
function agentFault(recipe: Recipe): Fault | undefined {
  const { method, tuning, batch_size, group_size, environment, mcp_config, max_new_tokens, max_length } = recipe
  if (tuning === 'full') return ['An agent is trained as an adapter.', 'Set `tuning` to lora.']
  if (group_size < 2 && comparesEpisodes(methods[method])) {
    return [
      `The method ${method} compares the attempts at a task, so it needs several.`,
      'Set `group_size` to 2 or more.',
    ]
  }
  if (specOfKind('rl', method).samples !== 'pairs' && batch_size % group_size !== 0) {
    const fitting = group_size * Math.ceil(batch_size / group_size)
    return [
      `A batch of ${batch_size} episodes does not hold whole groups of ${group_size}.`,
      `Set \`batch_size\` to ${fitting}, or change \`group_size\`.`,
    ]
  }
  if (isPromptsOnly(environment) && rolesOf(recipe).length === 0) {
    const hint = disabledBy('reward_model', recipe)
      ? 'Choose another `environment`, or a method that takes a `reward_model`.'
      : 'Set `reward_model` to a run of the method `reward`, or name an `environment` that gives rewards.'
    return ['The recipe has nothing to score its replies with.', hint]
  }
  if (!isPromptsOnly(environment) && rolesOf(recipe).includes('teacher')) {
    return [
      "A teacher judges replies to bare prompts, so an environment's rewards would go unused.",
      'Leave `environment` out.',
    ]
  }
  if (environment === 'mcp' && !mcp_config) {
    return ['The recipe has no "mcp_config".', 'Add it. It names a JSON file with an `mcpServers` map.']
  }
  if (max_new_tokens < max_length) return undefined
  return ['The longest reply leaves no room for a prompt.', 'Lower `max_new_tokens`, or raise `max_length`.']
}

const kindFaults: Record<RunKindName, (recipe: Recipe) => Fault | undefined> = {
  offline: (recipe) => headFault(recipe) ?? scoringFault(recipe),
  rl: agentFault,
  forecast: () => undefined,
}

/** Throws when the recipe's keys, though each is valid alone, contradict each other. */
function checkConsistency(recipe: Recipe): Recipe {
  const { method, loss } = recipe
  const losses: readonly string[] = methods[method].losses
  if (traitsOf(recipe).hasLanguageModel && recipe.model === undefined) {
    throw new WhetstoneError(
      'bad_recipe',
      'The recipe has no "model".',
      'Add it: a model id, a hub repository or a path.',
    )
  }
  if (!disabledBy('loss', recipe) && !losses.includes(loss)) {
    const hint = `Choose one of ${losses.join(', ')}.`
    throw new WhetstoneError('bad_recipe', `The method ${method} has no loss ${loss}.`, hint)
  }
  if (recipe.learning_rate === 'auto' && runKindName(recipe) !== 'offline') {
    const hint = 'Give a number, or leave `learning_rate` out for the default.'
    throw new WhetstoneError('bad_recipe', `The method ${method} cannot try learning rates by itself.`, hint)
  }
  if (recipe.shuffle === 'stratified' && runKindName(recipe) !== 'offline') {
    const hint = 'Set `shuffle` to sample, or leave it out.'
    throw new WhetstoneError('bad_recipe', `The method ${method} has no answers to spread over its batches.`, hint)
  }
  const fault = teacherFault(recipe) ?? kindFaults[runKindName(recipe)](recipe)
  if (fault) throw new WhetstoneError('bad_recipe', ...fault)
  if (recipe.adapter !== undefined && (recipe.from !== undefined || disabledBy('adapter', recipe))) {
    const hint = 'It needs a language model, `tuning: lora`, and no `from`.'
    throw new WhetstoneError('bad_recipe', 'This recipe cannot start from an adapter.', hint)
  }
  if (recipe.init === 'random' && (recipe.from !== undefined || disabledBy('init', recipe))) {
    const hint = 'It needs `tuning: full`, the method `text` or `sft`, and no `from`.'
    throw new WhetstoneError('bad_recipe', 'This recipe cannot start from random weights.', hint)
  }
  return recipe
}

/**
 * Converts a quoted number, such as "1e-4", to a number, unless the field accepts it as a string. Where the field takes
 * a list of column names, labels or metrics, a single one becomes a list.
 */
function unquoted(key: keyof Recipe, value: unknown): unknown {
  if (key === 'ignore' || key === 'good_labels' || key === 'metrics') return [value].flat()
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
  if (methodOf(given)) given.method = methodOf(given)
  const parsed = Recipe.safeParse({ ...specialDefaultsFor(given), ...given })
  if (parsed.success) return checkConsistency(parsed.data)

  const issue = parsed.error.issues[0]!
  const key = issue.path[0] as keyof Recipe
  const help = Recipe.shape[key].meta()?.description ?? ''
  if (given[key] === undefined) throw new WhetstoneError('bad_recipe', `The recipe has no "${key}".`, `Add it. ${help}`)
  throw new WhetstoneError('bad_recipe', `The recipe's "${key}" is not valid. ${issue.message}.`, `Correct it. ${help}`)
}
