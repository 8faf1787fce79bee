/** Converts tool calls to and from editable text. Each line has a tool's name and its arguments as JSON. */
import { ToolCall } from '@contract/agent'

/** Formats tool calls one per line. Returns undefined if `calls` is not a list of tool calls. */
export function formatCalls(calls: unknown): string | undefined {
  const list = ToolCall.array().safeParse(calls).data
  return list?.map(({ name, arguments: values }) => `${name} ${JSON.stringify(values)}`).join('\n')
}

/** Parses one tool call per line. Returns undefined if any line is not a name followed by optional JSON. */
export function parseCalls(text: string): ToolCall[] | undefined {
  try {
    const lines = text.split('\n').filter((line) => line.trim() !== '')
    return lines.map((line) => {
      const [, name, values] = /^\s*([^\s{]+)(.*)$/.exec(line)!
      return ToolCall.parse({ name, arguments: JSON.parse(values!.trim() || '{}') as unknown })
    })
  } catch {
    return undefined
  }
}
