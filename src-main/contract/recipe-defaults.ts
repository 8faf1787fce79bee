/** Defaults that depend on other keys of the recipe. docs/methods.md says how they were chosen. */
import { Method, methods, type RunKindName, type SpecOfKind } from './methods'
import { MAX_EPOCHS, Recipe } from './recipe'
import { type Condition, SET } from './recipe-field'
import { withRewardModel } from './reward-model'
import { forRole } from './roles'
import { runKindName } from './run-kinds'

type Fields = Record<string, unknown>
type ConditionalDefaults = readonly [when: Condition, defaults: Partial<Recipe>]

/** The learning rate of a forecaster that continues an earlier run. */
const FINE_TUNING_RATE = 5e-4

type KeysOf<Union> = Union extends unknown ? keyof Union : never
type RecipeKeys<Keys extends keyof Recipe> = Keys

/** The recipe keys that methods name. It is declared so that a misspelt key in a method's spec does not compile. */
export type MethodKey = RecipeKeys<SpecOfKind['settings'][number] | KeysOf<SpecOfKind['defaults']>>

function conditionalDefaultsOf(method: Method): ConditionalDefaults[] {
  const spec = methods[method]
  const entries: readonly ConditionalDefaults[] = 'conditionalDefaults' in spec ? spec.conditionalDefaults : []
  return entries.map(([when, defaults]) => [{ method: [method], ...when }, defaults])
}

const methodDefaults = Method.options.map((method): ConditionalDefaults => [
  { method: [method] },
  methods[method].defaults,
])

/** Every entry whose condition holds is applied, and later entries win. A condition sees the defaults before it. */
export const specialDefaults: ConditionalDefaults[] = [
  ...methodDefaults.filter(([, defaults]) => Object.keys(defaults).length > 0),
  [{ tuning: ['full'] }, { learning_rate: 1e-4 }],
  [withRewardModel, { environment: 'none' }],
  [
    { ...forRole('reward_model'), environment: ['none'] },
    { temperature: 0.7, max_new_tokens: 128, mode: 'sync', max_steps: 40, eval_every: 10 },
  ],
  ...Method.options.flatMap(conditionalDefaultsOf),
  [
    { tuning: ['full'], init: ['random'] },
    { learning_rate: 1e-3, warmup_steps: 20 },
  ],
]

/** Lifts the limit on epochs when `max_steps` is given, so that the run takes all its steps however small its data. */
function untilMaxSteps(defaults: Partial<Recipe>, given: Fields): Partial<Recipe> {
  return given.max_steps === undefined ? defaults : { ...defaults, epochs: MAX_EPOCHS }
}

/** Each kind of run's final adjustment of the defaults, for rules that depend on whether a key was given at all. */
const adjustDefaults: Record<RunKindName, (defaults: Partial<Recipe>, given: Fields) => Partial<Recipe>> = {
  offline: (defaults) => defaults,
  rl({ max_steps, ...defaults }, given) {
    // A default limit on steps gives way to a number of epochs.
    const limited = max_steps === undefined || given.epochs !== undefined ? defaults : { ...defaults, max_steps }
    return untilMaxSteps(limited, { ...limited, ...given })
  },
  forecast(defaults, given) {
    const adjusted = { ...untilMaxSteps(defaults, given) }
    if (given.epochs !== undefined) delete adjusted.max_steps
    if (given.from !== undefined) adjusted.learning_rate = FINE_TUNING_RATE
    return adjusted
  },
}

/** The default that the schema gives a key, whatever the other keys are. */
export function defaultOf(key: keyof Recipe): unknown {
  return Recipe.shape[key].safeParse(undefined).data
}

/** The first key whose value breaks the condition, or undefined when the condition holds. */
export function unmetKey(condition: Condition, fields: Fields): keyof Recipe | undefined {
  const keys = Object.keys(condition) as (keyof Recipe)[]
  return keys.find((key) => {
    const value = (fields[key] ?? defaultOf(key)) as string | undefined
    return value === undefined || !condition[key]!.some((wanted) => wanted === value || wanted === SET)
  })
}

/** The defaults that override the schema's for a recipe with these fields. */
export function specialDefaultsFor(fields: Fields): Partial<Recipe> {
  const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null))
  const met = specialDefaults.reduce<Partial<Recipe>>(
    (all, [when, defaults]) => (unmetKey(when, { ...all, ...given }) ? all : { ...all, ...defaults }),
    {},
  )
  return adjustDefaults[runKindName(fields)](met, given)
}
