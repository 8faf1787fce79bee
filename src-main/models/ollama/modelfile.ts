/** The Modelfile that has Ollama send a model the prompts that it was trained on, and stop where it was taught to. */
import { isObject, type Json } from '../../formats/json'
import { ChatFormat } from '../../tokenization/chat-format'
import { OPENED } from '../../tokenization/reasoning'
import { describeTool } from '../../tokenization/tool-format'
import type { Vocabulary } from '../../tokenization/vocabulary'
import { type ChatLayout, findLayout, SYSTEM, TOOLS } from './layout'

/** A string in Go. It is printable ASCII with no quote inside, since a Modelfile has no escapes of its own. */
function literal(text: string): string {
  const escape = (character: string) => {
    const code = character.codePointAt(0)!.toString(16)
    return character === '\n' ? '\\n' : code.length > 4 ? `\\U${code.padStart(8, '0')}` : `\\u${code.padStart(4, '0')}`
  }
  return `"${text.replace(/[^ -~]|["\\]/gu, escape)}"`
}

const say = (text: string) => (text ? `{{ ${literal(text)} }}` : '')
const cases = (branches: [condition: string, body: string][], otherwise = '') =>
  branches.length === 0
    ? otherwise
    : `${branches.map(([condition, body], index) => `\n{{- ${index ? 'else if' : 'if'} ${condition} }}${body}`).join('')}` +
      `\n{{- else }}${otherwise}{{ end }}`
const joined = (list: string, gap: string, body: string) =>
  `{{ $gap := \`\` }}{{ range ${list} }}{{ $gap }}{{ $gap = ${literal(gap)} }}${body}{{ end }}`
const object = (map: string) =>
  `${say('{')}${joined(`$key, $value := ${map}`, ', ', `{{ json $key }}${say(': ')}{{ json $value }}`)}${say('}')}`

/** As `describeTool` writes one. */
const SIGNATURE = [
  `{{ $required := .Function.Parameters.Required }}{{ .Function.Name }}${say('(')}`,
  joined(
    '$name, $schema := .Function.Parameters.Properties',
    ', ',
    '{{ $mark := "?" }}{{ range $required }}{{ if eq . $name }}{{ $mark = `` }}{{ end }}{{ end }}{{ $name }}{{ $mark }}: ' +
      '{{ if or .Enum .Items .AnyOf .Properties }}{{ json $schema }}' +
      '{{ else }}{{ .Type }}{{ with .Description }} ({{ . }}){{ end }}{{ end }}',
  ),
  '){{ with .Function.Description }}: {{ . }}{{ end }}',
].join('')

/** As `spacedJson` writes one, down to its parameters. */
const DEFINITION = [
  `${say('{"type": "function", "function": {"name": ')}{{ json .Function.Name }}`,
  `${say(', "description": ')}{{ json .Function.Description }}${say(', "parameters": {"type": "object", "properties": {')}`,
  joined(
    '$name, $schema := .Function.Parameters.Properties',
    ', ',
    `{{ json $name }}${say(': ')}{{ if or .Enum .Items .AnyOf .Properties }}{{ json $schema }}{{ else }}${say('{"type": ')}{{ json .Type }}` +
      `{{ with .Description }}${say(', "description": ')}{{ json . }}{{ end }}${say('}')}{{ end }}`,
  ),
  `${say('}')}{{ with .Function.Parameters.Required }}${say(', "required": [')}${joined('.', ', ', '{{ json . }}')}]{{ end }}${say('}}}')}`,
].join('')

/** Ollama sorts a tool's parameters, and drops the parts of a schema that it does not know. So known tools are spelt out. */
function toolList({ write, gap }: NonNullable<ChatLayout['tools']>, known: readonly Json[]): string {
  const spelt = known.flatMap((tool): [string, string][] => {
    const { name, description } = isObject(tool) && isObject(tool.function) ? tool.function : {}
    if (typeof name !== 'string') return []
    const said = literal(typeof description === 'string' ? description : '')
    return [[`and (eq .Function.Name ${literal(name)}) (eq .Function.Description ${said})`, say(write(tool))]]
  })
  return joined('$.Tools', gap, cases(spelt, write === describeTool ? SIGNATURE : DEFINITION))
}

function goTemplate(
  { openings, joints, tools, call, thinks }: ChatLayout,
  bos: string,
  { system, tools: known }: Habits,
): string {
  const fill = (text: string) =>
    (text.startsWith(bos) ? text.slice(bos.length) : text)
      .split(new RegExp(`(${SYSTEM}|${TOOLS})`))
      .map((part) => (part === SYSTEM ? '{{ $system }}' : part === TOOLS ? toolList(tools!, known) : say(part)))
      .join('')
  // They run from the one that needs most to the one that needs nothing.
  const opening = openings.map(({ system, tools, text }): [string, string] => [
    `and true${system ? ' $system' : ''}${tools ? ' $.Tools' : ''}`,
    fill(text),
  ])
  const found = Object.entries(joints).filter(([, text]) => text !== undefined)
  const joint = (isLast: boolean, otherwise: string) =>
    cases(
      found
        .filter(([name]) => name.endsWith(' end') === isLast)
        .map(([name, text]) => [`eq $joint ${literal(name)}`, say(text)]),
      otherwise,
    )
  // Ollama knows a call in a reply by the first bare text under `if .ToolCalls`.
  const calls = joined(
    '.ToolCalls',
    call.gap,
    `${call.before}{{ .Function.Name }}${say(call.between)}${object('.Function.Arguments')}${say(call.after)}`,
  )
  return [
    `{{- $system := ${system ? `or .System ${literal(system)}` : '.System'} }}{{ $last := \`\` }}`,
    cases(opening),
    '\n{{- range .Messages }}{{ if ne .Role "system" }}',
    '\n{{- $speaker := .Role }}{{ with .ToolCalls }}{{ $speaker = "call" }}{{ end }}',
    '\n{{- $joint := print $last " " $speaker }}',
    joint(false, `{{ if $last }}${say(joints['assistant user'] ?? '\n')}{{ end }}`),
    '\n{{- .Content }}{{ with and .ToolCalls .Content }}{{ "\\n" }}{{ end }}',
    `\n{{- if .ToolCalls }}${calls}{{ end }}`,
    // It never runs. Ollama finds the tags of reasoning around this field, and then parts that from the reply.
    thinks ? '\n{{- if false }}<think>{{ .Thinking }}</think>{{ end }}' : '',
    '\n{{- $last = $speaker }}{{ end }}{{ end }}',
    '\n{{- $joint := print $last " end" }}',
    joint(true, ''),
    thinks
      ? `\n{{- if and .IsThinkSet (not .Think) }}${say(OPENED.test(joints['user end']!) ? '\n</think>\n\n' : '<think>\n\n</think>\n\n')}{{ end }}`
      : '',
  ].join('')
}

/** What a run was trained with. A `raw` one goes on from text. */
export interface Habits {
  system?: string | undefined
  tools: readonly Json[]
  raw: boolean
  length: number
}

const USUAL_CONTEXT = 4096

/** `file` is the model's name, beside the Modelfile. `doubt` says where Ollama's prompts will not be those of training. */
export function modelfileFor(vocabulary: Vocabulary, file: string, habits: Habits): { text: string; doubt?: string } {
  const format = habits.raw ? undefined : new ChatFormat(vocabulary)
  const layout = format && findLayout(format)
  // Ollama adds this token itself.
  const bos = vocabulary.addsBos ? (vocabulary.bos?.text ?? '') : ''
  const stops = vocabulary.controls.filter(({ id, text }) => format?.stopTokens.has(id) && /^[^\s"]+$/.test(text))
  const length = Math.min(habits.length, vocabulary.contextLength)
  const lines = [
    `FROM ./${file}`,
    ...stops.map(({ text }) => `PARAMETER stop "${text}"`),
    // Ollama's own penalty would punish the very phrases that a fine-tune teaches.
    'PARAMETER repeat_penalty 1',
    ...(length > USUAL_CONTEXT ? [`PARAMETER num_ctx ${length}`] : []),
    `TEMPLATE """${layout ? goTemplate(layout, bos, habits) : '{{ .Prompt }}'}"""`,
  ]
  // A model that was never trained on tools loses nothing by them.
  const lost = layout?.lost === 'tools' && habits.tools.length === 0 ? undefined : layout?.lost
  const doubt = `The model's chat template could not be carried over exactly, so Ollama will lay out ${lost} in another way than training did.`
  return { text: `${lines.join('\n')}\n`, ...(lost && { doubt }) }
}
