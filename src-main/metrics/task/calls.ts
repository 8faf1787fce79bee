import { calledFunction, type Message } from '../../contract/dataset'
import { isObject, type Json } from '../../formats/json'
import { strictJson } from './leaves'

export interface Call {
  name: string
  arguments: Json
}

/** A message's tool calls, without their ids. Arguments that are JSON text, as OpenAI writes them, are parsed. */
export function callsOf({ tool_calls = [] }: Message): Call[] {
  return tool_calls.map((call) => {
    const called = calledFunction(call ?? {}) as Json
    if (!isObject(called)) return { name: '', arguments: called }
    const given = called.arguments ?? {}
    return {
      name: typeof called.name === 'string' ? called.name : '',
      arguments: typeof given === 'string' ? (strictJson(given.trim() || '{}') ?? given) : given,
    }
  })
}
