/** The table of training methods. Other code reads a method's properties from here, and does not test its name. */
import { z } from 'zod'
import { isPromptsOnly } from './environments'
import { agentDpo } from './methods/agent-dpo'
import { distill } from './methods/distill'
import { dpo } from './methods/dpo'
import { forecast } from './methods/forecast'
import { grpo } from './methods/grpo'
import { kto } from './methods/kto'
import { onlineDpo } from './methods/online-dpo'
import { onPolicyDistill } from './methods/on-policy-distill'
import { ppo } from './methods/ppo'
import { reward } from './methods/reward'
import { sft } from './methods/sft'
import type { MethodSpec } from './methods/spec'
import { text } from './methods/text'

/** Keyed by the value of the recipe key `method`. The first method that takes a kind of data is its default. */
export const methods = {
  sft,
  text,
  dpo,
  kto,
  distill,
  reward,
  grpo,
  agent_dpo: agentDpo,
  online_dpo: onlineDpo,
  ppo,
  on_policy_distill: onPolicyDistill,
  forecast,
} satisfies Record<string, MethodSpec>

export type Method = keyof typeof methods
export const Method = z.enum(Object.keys(methods) as Method[])

export type RunKindName = MethodSpec['kind']

/** The specs of one kind's methods. Literal types are kept, so the compiler finds gaps in tables keyed by them. */
export type SpecOfKind<Kind extends RunKindName = RunKindName> = Extract<(typeof methods)[Method], { kind: Kind }>

/** The methods that the recipe key `on_policy` chooses between. They are of different kinds, so each has its own spec. */
export const onPolicyPair: [offPolicy: Method, onPolicy: Method] = ['distill', 'on_policy_distill']

/** The method that a recipe asks for, if it is a known one. The recipe need not be validated yet. */
export function methodOf({ method, on_policy }: { method?: unknown; on_policy?: unknown }): Method | undefined {
  const named = Method.safeParse(method).data
  return named && onPolicyPair.includes(named) && typeof on_policy === 'boolean'
    ? onPolicyPair[on_policy ? 1 : 0]
    : named
}

export function methodsWhere(matches: (spec: MethodSpec) => boolean): Method[] {
  return Method.options.filter((method) => matches(methods[method]))
}

export function methodsOfKind(...kinds: RunKindName[]): Method[] {
  return methodsWhere(({ kind }) => kinds.includes(kind))
}

/** The methods that list a recipe key among their `settings`. */
export function methodsWith(key: SpecOfKind['settings'][number]): Method[] {
  return methodsWhere(({ settings }) => settings.includes(key))
}

export function defaultMethodFor(data: MethodSpec['data']): Method {
  return methodsWhere((spec) => spec.data === data)[0]!
}

/**
 * Returns a method's spec, narrowed to one kind of run so that it has that kind's properties. It throws for a method of
 * another kind.
 */
export function specOfKind<Kind extends RunKindName>(kind: Kind, method: Method): SpecOfKind<Kind> {
  const spec = methods[method]
  if (spec.kind !== kind) throw new Error(`The method ${method} is not of the kind ${kind}.`)
  return spec as SpecOfKind<Kind>
}

/** Whether the method trains on plain text, so that its model is prompted with no chat template. */
export function isRawText(method: Method | undefined): boolean {
  return method !== undefined && methods[method].data === 'text'
}

/** Whether the method trains a reward model, which scores replies and cannot write any. */
export function isRewardModel(method: Method | undefined): boolean {
  return method !== undefined && 'head' in methods[method]
}

/** Whether the method trains a critic beside its policy. */
export function hasCritic(method: Method): boolean {
  return 'critic' in methods[method]
}

/** Whether a teacher goes through the method's rows before training, and answers any prompts that have no answer. */
export function hasTeacherPass(method: Method): boolean {
  const { kind, settings }: MethodSpec = methods[method]
  return kind === 'offline' && settings.includes('teacher')
}

/** Whether the defaults have been tuned on a real model. No method's have been on bare prompts. */
export function hasTunedDefaults(method: Method, environment: unknown): boolean {
  return !('untuned' in methods[method]) && !isPromptsOnly(environment)
}

/** One sentence for each method, for help texts. */
export function describeMethods(names: Method[]): string {
  return names.map((name) => `\`${name}\` ${methods[name].summary}.`).join(' ')
}
