/** A single-turn environment. A reply earns 1 if it was not cut off and gives the task's answer, and otherwise 0. */
import { givesValue, numberOf } from '../../metrics/answers'
import type { Environment, OpenProvider } from '../environment'

function create(): Environment {
  let answer = ''
  return {
    reset(task) {
      answer = task.answer!
      return { messages: task.prompt }
    },
    step: (reply, { ended }) => ({ reward: Number(ended && givesValue(reply, answer)), done: true }),
    solution: () => [
      { action: `The answer is ${numberOf(answer) === undefined ? `\\boxed{${answer}}` : answer}.`, isCall: false },
    ],
  }
}

const MAX_ANSWER_LENGTH = 100

export const openProvider: OpenProvider = () => ({
  create,
  unfit({ answer, ...columns }) {
    if (['calls', 'check', 'hidden_tests'].some((name) => columns[name] instanceof Object)) {
      return 'It is a task for another environment than `math`. Set `environment`, or score a run that was trained in it.'
    }
    if (answer === undefined) return 'It has no answer.'
    const isProse = answer.length > MAX_ANSWER_LENGTH || /\p{L}{2,}\s+\S+\s+\S/u.test(answer)
    return isProse ? 'Its answer is a sentence. Give the value alone, or put it after `####`.' : undefined
  },
})
