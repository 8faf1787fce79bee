import type { ServedTool } from '@contract/agent'
import { z } from 'zod'
import { Fold } from '../../components/Fold'
import { plural } from '../../components/format'

/** The parts of a tool's JSON Schema that are shown. A server may send anything, so each part has a fallback. */
const Parameters = z.object({
  properties: z
    .record(
      z.string(),
      z
        .object({ type: z.union([z.string(), z.array(z.string())]), enum: z.array(z.json()), description: z.string() })
        .partial()
        .loose()
        .catch({}),
    )
    .catch({}),
  required: z.array(z.string()).catch([]),
})

function Arguments({ tool }: { tool: ServedTool }) {
  const { properties, required } = Parameters.parse(tool.parameters)
  if (Object.keys(properties).length === 0) return <span className="muted small">It takes no arguments.</span>
  return Object.entries(properties).map(([name, { description, ...schema }]) => {
    const isPlain = schema.type !== undefined && schema.type !== 'object' && schema.type !== 'array'
    const values =
      schema.enum?.map((value) => JSON.stringify(value)).join(' or ') ??
      (isPlain ? [schema.type].flat().join(' or ') : JSON.stringify(schema))
    return (
      <span key={name} className="small">
        <code>{name}</code>{' '}
        <span className="muted">
          {values}, {required.includes(name) ? 'required' : 'optional'}
          {description && `. ${description}`}
        </span>
      </span>
    )
  })
}

/** Shows what each tool takes, for a person who is writing calls. */
export function ToolSchemas({ tools }: { tools: ServedTool[] }) {
  return (
    <Fold
      title="Tools and their arguments"
      note={`${plural(tools.length, 'tool')} switched on`}
      open={tools.length <= 8}
    >
      {tools.map((tool) => (
        <div key={tool.name} className="lines">
          <span>
            <code className="strong">{tool.name}</code> <span className="muted">{tool.description}</span>
          </span>
          <Arguments tool={tool} />
        </div>
      ))}
    </Fold>
  )
}
