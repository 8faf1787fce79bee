/** Writes the Modelfile that gives a model the same prompts and stop tokens in Ollama as it had in training. */
import { isObject, type Json } from '../../formats/json'
import { ChatFormat } from '../../tokenization/chat-format'
import { reasoningAtEnd, reasoningBlock } from '../../tokenization/reasoning'
import { describeTool, functionOf } from '../../tokenization/plain-tools'
import type { Vocabulary } from '../../tokenization/vocabulary'
import { distinctTools } from '../serving/served-template'
import { forGemma4, versionWarning, withHarmonyHidden } from './built-in'
import { type ChatLayout, findLayout, SYSTEM, TOOLS } from './layout'

/**
 * From version 0.30, Ollama searches a Go template's source for these words. If it finds none, it prefers the model
 * file's Jinja template, provided that this handles tools.
 */
const KEEPS_GO_TEMPLATE = '{{/* eq .Role "tool" */}}'
const OTHER_SUCH_WORDS = /(?<=tool)_(?=response)|(?<=TOOL)_(?=RESULTS)/g

/** A Go string literal. All but printable ASCII is escaped, and quotes too, since a Modelfile has no escapes. */
function literal(text: string): string {
  const escape = (character: string) => {
    const code = character.codePointAt(0)!.toString(16)
    return character === '\n' ? '\\n' : code.length > 4 ? `\\U${code.padStart(8, '0')}` : `\\u${code.padStart(4, '0')}`
  }
  return `"${text.replace(/[^ -~]|["\\]/gu, escape).replace(OTHER_SUCH_WORDS, escape)}"`
}

const emit = (text: string) => (text ? `{{ ${literal(text)} }}` : '')
const cases = (branches: [condition: string, body: string][], otherwise = '') =>
  branches.length === 0
    ? otherwise
    : `${branches.map(([condition, body], index) => `\n{{- ${index ? 'else if' : 'if'} ${condition} }}${body}`).join('')}` +
      `\n{{- else }}${otherwise}{{ end }}`
const joined = (list: string, gap: string, body: string) =>
  `{{ $gap := \`\` }}{{ range ${list} }}{{ $gap }}{{ $gap = ${literal(gap)} }}${body}{{ end }}`
const FIELD = `{{ printf "%q" $key }}${emit(': ')}{{ template "value" $value }}`

/** Defines the Go template that writes a value as `spacedJson` does. Ollama's `json` would escape `<`, `>` and `&`. */
const VALUE = `{{ define "value" }}{{ $type := printf "%T" . }}${cases(
  [
    ['eq $type "string"', '{{ printf "%q" . }}'],
    ['eq $type "[]interface {}"', `[${joined('.', ', ', '{{ template "value" . }}')}]`],
    ['eq $type "map[string]interface {}"', `${emit('{')}${joined('$key, $value := .', ', ', FIELD)}${emit('}')}`],
  ],
  '{{ json . }}',
)}{{ end }}`

/**
 * The Go template that writes a call's arguments. Ollama forgets their order, and sorts them. So those of a tool that
 * was seen in training are written in the order in which that tool declares them, before any others.
 */
function callArguments(known: readonly Json[]): string {
  const fieldsWhere = (condition: string) =>
    `{{ range $key, $value := .Function.Arguments }}{{ if ${condition} }}{{ $comma }}{{ $comma = ", " }}${FIELD}{{ end }}{{ end }}`
  const orders = known.map(functionOf).flatMap(({ name, parameters }): [string, string][] => {
    const keys = isObject(parameters) && isObject(parameters.properties) ? Object.keys(parameters.properties) : []
    if (typeof name !== 'string' || keys.length < 2) return []
    const conditions = [...keys.map((key) => `eq $key ${literal(key)}`), `not (eq $key ${keys.map(literal).join(' ')})`]
    return [[`eq .Function.Name ${literal(name)}`, conditions.map(fieldsWhere).join('')]]
  })
  return `${emit('{')}{{ $comma := \`\` }}${cases(orders, fieldsWhere('true'))}${emit('}')}`
}

/** The Go template that writes a tool as `describeTool` does. */
const SIGNATURE = [
  `{{ $required := .Function.Parameters.Required }}{{ .Function.Name }}${emit('(')}`,
  joined(
    '$name, $schema := .Function.Parameters.Properties',
    ', ',
    '{{ $mark := "?" }}{{ range $required }}{{ if eq . $name }}{{ $mark = `` }}{{ end }}{{ end }}{{ $name }}{{ $mark }}: ' +
      '{{ if or .Enum .Items .AnyOf .Properties }}{{ json $schema }}' +
      '{{ else }}{{ .Type }}{{ with .Description }} ({{ . }}){{ end }}{{ end }}',
  ),
  '){{ with .Function.Description }}: {{ . }}{{ end }}',
].join('')

/** The Go template that writes a tool as `spacedJson` does, down to the level of its parameters. */
const DEFINITION = [
  `${emit('{"type": "function", "function": {"name": ')}{{ json .Function.Name }}`,
  `${emit(', "description": ')}{{ json .Function.Description }}${emit(', "parameters": {"type": "object", "properties": {')}`,
  joined(
    '$name, $schema := .Function.Parameters.Properties',
    ', ',
    `{{ json $name }}${emit(': ')}{{ if or .Enum .Items .AnyOf .Properties }}{{ json $schema }}{{ else }}${emit('{"type": ')}{{ json .Type }}` +
      `{{ with .Description }}${emit(', "description": ')}{{ json . }}{{ end }}${emit('}')}{{ end }}`,
  ),
  `${emit('}')}{{ with .Function.Parameters.Required }}${emit(', "required": [')}${joined('.', ', ', '{{ json . }}')}]{{ end }}${emit('}}}')}`,
].join('')

/**
 * Ollama sorts a tool's parameters, and drops the parts of a schema that it does not know. So the tools that were seen
 * in training are written as literal text, and only the others go through a general template.
 */
function toolList({ write, gap }: NonNullable<ChatLayout['tools']>, known: readonly Json[]): string {
  const literalTools = distinctTools(known).flatMap((tool): [string, string][] => {
    const { name, description } = functionOf(tool)
    if (typeof name !== 'string') return []
    const descriptionLiteral = literal(typeof description === 'string' ? description : '')
    return [
      [`and (eq .Function.Name ${literal(name)}) (eq .Function.Description ${descriptionLiteral})`, emit(write(tool))],
    ]
  })
  return joined('$.Tools', gap, cases(literalTools, write === describeTool ? SIGNATURE : DEFINITION))
}

function goTemplate(
  { prefixes, separators, tools, call, hasOwnCalls, quotesResults, reasoning, mismatch }: ChatLayout,
  bos: string,
  { system, tools: known }: PromptSettings,
): string {
  const fill = (text: string) =>
    (text.startsWith(bos) ? text.slice(bos.length) : text)
      .split(new RegExp(`(${SYSTEM}|${TOOLS})`))
      .map((part) => (part === SYSTEM ? '{{ $system }}' : part === TOOLS ? toolList(tools!, known) : emit(part)))
      .join('')
  // The first branch that matches wins, so the prefixes go from the most conditions to none.
  const prefixCases = prefixes.map(({ system, tools, text }): [string, string] => [
    `and true${system ? ' $system' : ''}${tools ? ' $.Tools' : ''}`,
    fill(text),
  ])
  const found = Object.entries(separators).filter(([, text]) => text !== undefined)
  const separator = (isLast: boolean, otherwise: string) =>
    cases(
      found
        .filter(([name]) => name.endsWith(' end') === isLast)
        .map(([name, text]) => [`eq $joint ${literal(name)}`, emit(text)]),
      otherwise,
    )
  const calls = joined(
    '.ToolCalls',
    call.gap,
    `${emit(call.before)}{{ .Function.Name }}${emit(call.between)}${callArguments(known)}${emit(call.after)}`,
  )
  const [state] = reasoning ? reasoningAtEnd(separators['user end'] ?? '', reasoning) : []
  return [
    VALUE,
    // Jinja follows a template's own tools more exactly. With plain ones Go does as well, and the parser that goes with
    // it, unlike llama.cpp's, accepts a reply that has a brace and is no call.
    hasOwnCalls || mismatch ? '' : KEEPS_GO_TEMPLATE,
    // This branch never runs. Ollama knows a call in a reply by the text that directly follows the first
    // `if .ToolCalls`, up to any brace.
    `{{ if false }}{{ if .ToolCalls }}${call.before.split('{')[0]}{{ end }}{{ end }}`,
    `{{- $system := ${system ? `or .System ${literal(system)}` : '.System'} }}{{ $last := \`\` }}`,
    cases(prefixCases),
    '\n{{- range .Messages }}{{ if ne .Role "system" }}',
    '\n{{- $speaker := .Role }}{{ with .ToolCalls }}{{ $speaker = "call" }}{{ end }}',
    '\n{{- $joint := print $last " " $speaker }}',
    separator(false, `{{ if $last }}${emit(separators['assistant user'] ?? '\n')}{{ end }}`),
    cases(quotesResults ? [['eq $speaker "tool"', '{{ printf "%q" .Content }}']] : [], '{{ .Content }}'),
    '{{ with and .ToolCalls .Content }}{{ "\\n" }}{{ end }}',
    `\n{{- if .ToolCalls }}${calls}{{ end }}`,
    // This branch never runs. Ollama reads the reasoning tags from the text around `.Thinking`, and uses them to
    // separate the reasoning from the reply.
    reasoning ? `\n{{- if false }}${reasoning.open}{{ .Thinking }}${reasoning.close}{{ end }}` : '',
    '\n{{- $last = $speaker }}{{ end }}{{ end }}',
    '\n{{- $joint := print $last " end" }}',
    separator(true, ''),
    reasoning && state !== 'closed'
      ? `\n{{- if and .IsThinkSet (not .Think) }}${emit(reasoningBlock('', reasoning, state === 'opened'))}{{ end }}`
      : '',
  ].join('')
}

/** The prompt settings that a run was trained with. A `raw` run continues plain text, with no chat template. */
export interface PromptSettings {
  system?: string | undefined
  tools: readonly Json[]
  raw: boolean
  isAgent: boolean
  length: number
  /** The context size that the model must be run with, whatever Ollama's default is on that machine. */
  requiredContext?: number | undefined
  architecture?: string | undefined
}

const OLLAMA_DEFAULT_CONTEXT = 4096

/**
 * `file` is the name of the GGUF file beside the Modelfile. The result carries a warning if the Go template's prompts
 * will differ from those of training.
 */
export function modelfileFor(
  vocabulary: Vocabulary,
  file: string,
  settings: PromptSettings,
): { text: string; warning?: string } {
  const format = settings.raw ? undefined : new ChatFormat(vocabulary)
  const layout = format && findLayout(format, settings.isAgent)
  // Ollama adds the BOS token itself, so the template must leave it out.
  const bos = vocabulary.addsBos ? (vocabulary.bos?.text ?? '') : ''
  const stops = vocabulary.controls.filter(({ id, text }) => format?.stopTokens.has(id) && /^[^\s"]+$/.test(text))
  const length = Math.min(settings.length, vocabulary.contextLength)
  const context = settings.requiredContext ?? (length > OLLAMA_DEFAULT_CONTEXT ? length : undefined)
  // A mismatch in how tools are written does not matter to a model that was never trained on tools.
  const mismatch = layout?.mismatch === 'tools' && settings.tools.length === 0 ? undefined : layout?.mismatch
  const template = layout ? goTemplate(layout, bos, settings) : '{{ .Prompt }}'
  const builtIn = settings.architecture === 'gemma4' ? forGemma4(settings.system) : undefined
  const lines = [
    `FROM ./${file}`,
    ...stops.map(({ text }) => `PARAMETER stop "${text}"`),
    // Ollama's default repetition penalty would suppress the very phrases that a fine-tune teaches.
    'PARAMETER repeat_penalty 1',
    ...(context ? [`PARAMETER num_ctx ${context}`] : []),
    ...(builtIn?.lines ?? []),
    `TEMPLATE """${mismatch ? withHarmonyHidden(template) : template}"""`,
  ]
  const aboutPrompts = builtIn?.warning ?? (mismatch && warningOf(mismatch))
  const warning = [versionWarning(settings.architecture), aboutPrompts].filter(Boolean).join(' ')
  return { text: `${lines.join('\n')}\n`, ...(warning && { warning }) }
}

function warningOf(mismatch: NonNullable<ChatLayout['mismatch']>): string {
  const calls = mismatch === 'tools' ? ", and may not recognise the model's calls" : ''
  return `The model's chat template could not be carried over exactly, so Ollama before version 0.30 will lay out ${mismatch} in another way than training did${calls}.`
}
