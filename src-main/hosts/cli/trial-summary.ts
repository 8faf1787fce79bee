import { type Episode, type Group, ToolCall } from '../../contract/agent'
import { picturesIn, withPicturesInWords } from '../../contract/picture'
import { oneLine } from './text'

function describeEpisode({ attempt, reward, status, failure, turns }: Episode): string {
  const ending = status === 'truncated' ? '. It ran out of turns or of room.' : ''
  return [
    `Episode ${attempt + 1}: ${reward === null ? `abandoned. ${failure}` : `reward ${reward.toFixed(2)}${ending}`}`,
    ...turns.flatMap(({ action, observation, pictures, reason, valid }) => [
      `  ${oneLine(action, 160)}`,
      ...(observation === null ? [] : [`    ${oneLine(withPicturesInWords({ content: observation, pictures }), 160)}`]),
      ...(reason === undefined ? [] : [`    ${valid ? '' : 'Invalid: '}${oneLine(reason, 400)}`]),
    ]),
  ].join('\n')
}

/** Describes a trial: its task with what that expects, each episode, and whether there is anything to learn from. */
export function describeTrial({
  task,
  episodes,
  tied,
  warnings = [],
}: Group & { tied: boolean; warnings?: string[] }): string {
  const calls = ToolCall.array().safeParse(task.calls).data ?? []
  const heading = [
    ...warnings.map((warning) => `Warning: ${warning}`),
    `Task: ${oneLine(withPicturesInWords(task.prompt.at(-1)!), 300)}`,
    ...picturesIn(task.prompt).map(({ path }) => `Picture: ${oneLine(path, 300)}`),
    ...calls.map((call) => `Expected call: ${call.name} ${oneLine(JSON.stringify(call.arguments), 300)}`),
    ...(task.answer === undefined ? [] : [`Expected answer: ${oneLine(task.answer, 300)}`]),
  ]
  const verdict = tied
    ? 'They all scored alike, and such a group teaches nothing. If they all failed, see `whetstone agent warm-start`.'
    : 'Their rewards differ, so there is something to learn from.'
  return [heading.join('\n'), ...episodes.map(describeEpisode), verdict].join('\n\n')
}
