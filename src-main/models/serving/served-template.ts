/** Builds the one Jinja template with which another program gives a model the prompts that it was trained on. */
import type { Json } from '../../formats/json'
import type { ChatFormat } from '../../tokenization/chat-format'
import type { ChatTemplate } from '../../tokenization/chat-template'
import { embedded, withPreamble } from '../../tokenization/jinja'
import { describeTool, functionOf } from '../../tokenization/plain-tools'
import * as preambles from './preambles'

export interface Serving {
  /** The system prompt for a request that has none. */
  system?: string | undefined
  /** The tools that were offered in training. It is undefined if that is not known. */
  tools?: readonly Json[] | undefined
  /** An agent's tools are written as plain text unless the template's own calls can be parsed. */
  isAgent: boolean
  /** Ollama drops parts of a tool's schema, so there a tool is recognised by its name and description alone. */
  forOllama: boolean
}

/** A tool as llama-server passes it to a template. */
export function asLlamaServerTool(tool: Json): Json {
  const { name = '', description = '', parameters = {} } = functionOf(tool)
  return { type: 'function', function: { name, description, parameters } }
}

/** The tools that can be told apart by their names and descriptions. */
export function distinctTools(tools: readonly Json[]): Json[] {
  const keys = tools.map(functionOf).map(({ name, description = '' }) => JSON.stringify([name, description]))
  return tools.filter((_, index) => keys.indexOf(keys[index]!) === keys.lastIndexOf(keys[index]!))
}

function prepared(template: ChatTemplate, plainTools: boolean): string {
  const steps = [
    plainTools && preambles.TOOLS_AS_PLAIN_TEXT,
    !template.takesSystem && preambles.SYSTEM_IN_USER_MESSAGE,
    template.thinking && preambles.THINKING[template.thinking],
  ]
  return withPreamble(steps.filter(Boolean).join(''), template.source)
}

/** Returns the model's own template, unchanged, if training added nothing to it. */
export function servedTemplate(format: ChatFormat, { system, tools, isAgent, forOllama }: Serving): string {
  const { template, toolTemplate } = format
  const usesTools = tools?.length !== 0
  const isPlain = isAgent ? !format.ownCall : !(toolTemplate ?? template).rendersToolCalls
  const hasTwo = toolTemplate && !isPlain
  const usual = prepared(template, usesTools && (hasTwo ? !template.rendersToolCalls : isPlain))
  const body = hasTwo
    ? `{%- if tools %}${embedded(prepared(toolTemplate, false))}{% else %}${embedded(usual)}{% endif %}`
    : usual

  const write = isPlain ? describeTool : (tool: Json) => JSON.stringify(tool)
  const altered = forOllama
    ? distinctTools(tools ?? [])
    : (tools ?? []).filter((tool) => write(tool) !== write(asLlamaServerTool(tool)))
  const steps = [
    forOllama && altered.length > 0 && !isPlain && preambles.HANDLES_TOOLS,
    system && preambles.defaultSystem(system),
    altered.length > 0 && preambles.trainedDefinitions(altered, forOllama),
  ]
  return withPreamble(steps.filter(Boolean).join(''), body)
}
