/** Writes the Modelfile that gives a model the same prompts and stop tokens in Ollama as it had in training. */
import { isObject, type Json } from '../../formats/json'
import { ChatFormat } from '../../tokenization/chat-format'
import { OPEN_THINK_TAG } from '../../tokenization/reasoning'
import { describeTool } from '../../tokenization/tool-format'
import type { Vocabulary } from '../../tokenization/vocabulary'
import { type ChatLayout, findLayout, SYSTEM, TOOLS } from './layout'

/** A Go string literal. All but printable ASCII is escaped, and quotes too, since a Modelfile has no escapes. */
function literal(text: string): string {
  const escape = (character: string) => {
    const code = character.codePointAt(0)!.toString(16)
    return character === '\n' ? '\\n' : code.length > 4 ? `\\U${code.padStart(8, '0')}` : `\\u${code.padStart(4, '0')}`
  }
  return `"${text.replace(/[^ -~]|["\\]/gu, escape)}"`
}

const emit = (text: string) => (text ? `{{ ${literal(text)} }}` : '')
const cases = (branches: [condition: string, body: string][], otherwise = '') =>
  branches.length === 0
    ? otherwise
    : `${branches.map(([condition, body], index) => `\n{{- ${index ? 'else if' : 'if'} ${condition} }}${body}`).join('')}` +
      `\n{{- else }}${otherwise}{{ end }}`
const joined = (list: string, gap: string, body: string) =>
  `{{ $gap := \`\` }}{{ range ${list} }}{{ $gap }}{{ $gap = ${literal(gap)} }}${body}{{ end }}`
const object = (map: string) =>
  `${emit('{')}${joined(`$key, $value := ${map}`, ', ', `{{ json $key }}${emit(': ')}{{ json $value }}`)}${emit('}')}`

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
  const literalTools = known.flatMap((tool): [string, string][] => {
    const { name, description } = isObject(tool) && isObject(tool.function) ? tool.function : {}
    if (typeof name !== 'string') return []
    const descriptionLiteral = literal(typeof description === 'string' ? description : '')
    return [
      [`and (eq .Function.Name ${literal(name)}) (eq .Function.Description ${descriptionLiteral})`, emit(write(tool))],
    ]
  })
  return joined('$.Tools', gap, cases(literalTools, write === describeTool ? SIGNATURE : DEFINITION))
}

function goTemplate(
  { prefixes, separators, tools, call, thinks }: ChatLayout,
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
  // Ollama detects a tool call in a reply by the first literal text under `if .ToolCalls`, so `before` is unquoted.
  const calls = joined(
    '.ToolCalls',
    call.gap,
    `${call.before}{{ .Function.Name }}${emit(call.between)}${object('.Function.Arguments')}${emit(call.after)}`,
  )
  return [
    `{{- $system := ${system ? `or .System ${literal(system)}` : '.System'} }}{{ $last := \`\` }}`,
    cases(prefixCases),
    '\n{{- range .Messages }}{{ if ne .Role "system" }}',
    '\n{{- $speaker := .Role }}{{ with .ToolCalls }}{{ $speaker = "call" }}{{ end }}',
    '\n{{- $joint := print $last " " $speaker }}',
    separator(false, `{{ if $last }}${emit(separators['assistant user'] ?? '\n')}{{ end }}`),
    '\n{{- .Content }}{{ with and .ToolCalls .Content }}{{ "\\n" }}{{ end }}',
    `\n{{- if .ToolCalls }}${calls}{{ end }}`,
    // This branch never runs. Ollama reads the reasoning tags from the text around `.Thinking`, and uses them to
    // separate the reasoning from the reply.
    thinks ? '\n{{- if false }}<think>{{ .Thinking }}</think>{{ end }}' : '',
    '\n{{- $last = $speaker }}{{ end }}{{ end }}',
    '\n{{- $joint := print $last " end" }}',
    separator(true, ''),
    thinks
      ? `\n{{- if and .IsThinkSet (not .Think) }}${emit(OPEN_THINK_TAG.test(separators['user end']!) ? '\n</think>\n\n' : '<think>\n\n</think>\n\n')}{{ end }}`
      : '',
  ].join('')
}

/** The prompt settings that a run was trained with. A `raw` run continues plain text, with no chat template. */
export interface PromptSettings {
  system?: string | undefined
  tools: readonly Json[]
  raw: boolean
  length: number
}

const OLLAMA_DEFAULT_CONTEXT = 4096

/**
 * `file` is the name of the GGUF file beside the Modelfile. The result carries a warning if Ollama's prompts will
 * differ from those of training.
 */
export function modelfileFor(
  vocabulary: Vocabulary,
  file: string,
  settings: PromptSettings,
): { text: string; warning?: string } {
  const format = settings.raw ? undefined : new ChatFormat(vocabulary)
  const layout = format && findLayout(format)
  // Ollama adds the BOS token itself, so the template must leave it out.
  const bos = vocabulary.addsBos ? (vocabulary.bos?.text ?? '') : ''
  const stops = vocabulary.controls.filter(({ id, text }) => format?.stopTokens.has(id) && /^[^\s"]+$/.test(text))
  const length = Math.min(settings.length, vocabulary.contextLength)
  const lines = [
    `FROM ./${file}`,
    ...stops.map(({ text }) => `PARAMETER stop "${text}"`),
    // Ollama's default repetition penalty would suppress the very phrases that a fine-tune teaches.
    'PARAMETER repeat_penalty 1',
    ...(length > OLLAMA_DEFAULT_CONTEXT ? [`PARAMETER num_ctx ${length}`] : []),
    `TEMPLATE """${layout ? goTemplate(layout, bos, settings) : '{{ .Prompt }}'}"""`,
  ]
  // A mismatch in how tools are written does not matter to a model that was never trained on tools.
  const mismatch = layout?.mismatch === 'tools' && settings.tools.length === 0 ? undefined : layout?.mismatch
  const warning = `The model's chat template could not be carried over exactly, so Ollama will lay out ${mismatch} in another way than training did.`
  return { text: `${lines.join('\n')}\n`, ...(mismatch && { warning }) }
}
