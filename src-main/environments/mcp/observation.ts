/** What the agent is shown of a tool's result. */
import type { StepResult } from '../../contract/agent'
import { fromParts, type Picture } from '../../contract/picture'
import { BadPicture, pictureFromBytes } from '../../formats/picture-file'
import { MAX_PICTURES } from '../environment'
import type { ToolResult } from './connection'

const MAX_RESULT_CHARACTERS = 4000

/** Cuts the text off at the limit. Pictures take none of that room, and are kept wherever they stand. */
export function withinLimit<Other>(parts: (string | Other)[]): (string | Other)[] {
  let room = MAX_RESULT_CHARACTERS
  return parts.flatMap((part): (string | Other)[] => {
    if (typeof part !== 'string') return [part]
    const left = room
    room -= part.length
    if (left < 0) return []
    return [room < 0 ? `${part.slice(0, left)}… (cut off)` : part]
  })
}

/** A picture that cannot be shown is not the agent's mistake, and need not end its episode. So it is told why. */
async function shown(bytes: Uint8Array, place: number): Promise<string | Picture> {
  if (place > MAX_PICTURES) return `[image, not shown. A result may have ${MAX_PICTURES} pictures.]`
  try {
    return await pictureFromBytes(bytes)
  } catch (error) {
    if (error instanceof BadPicture) return `[image, not shown. ${error.reason}]`
    throw error
  }
}

/** `sees` says whether the agent's model reads pictures. */
export async function observationOf(
  { text, parts: given, isError }: ToolResult,
  sees: boolean,
): Promise<Pick<StepResult, 'observation' | 'pictures'>> {
  const lines = sees && given ? given.flatMap((part) => ['\n', part]).slice(1) : [text]
  const parts: (string | Picture)[] = isError ? ['Error: '] : []
  let count = 0
  for (const part of withinLimit(lines)) parts.push(typeof part === 'string' ? part : await shown(part, ++count))
  const { content, ...pictures } = fromParts(parts)
  return { observation: content, ...pictures }
}
