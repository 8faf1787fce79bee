/** Tool calls as a person reads and types them: a name and its arguments on each line. */
import { ToolCall } from '@contract/agent'

/** Undefined for anything but a list of calls. */
export function linesOfCalls(calls: unknown): string | undefined {
  const list = ToolCall.array().safeParse(calls).data
  return list?.map(({ name, arguments: values }) => `${name} ${JSON.stringify(values)}`).join('\n')
}

/** Undefined when a line is not a name and then JSON. */
export function readCalls(text: string): ToolCall[] | undefined {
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
