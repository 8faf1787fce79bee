/** Puts the questions about a dataset's columns to the user, when there is a terminal to ask on. */
import { createInterface } from 'node:readline/promises'
import type { Question } from '../../contract/dataset'
import { toFailure } from '../../contract/errors'
import { defaultMethodFor } from '../../contract/methods'
import { asFlags, describeQuestion, inRecipe } from '../../datasets/accounting/wording'
import type { Session } from './session'
import { count } from './text'

export const FETCH_HELP = 'fetch the pictures at web addresses in the data without being asked'

/** Returns the answer that the user picks by its number, or undefined if they pick none. */
async function ask({ output, signal }: Session, question: Question): Promise<Question['answers'][number] | undefined> {
  const { answers } = question
  output.note([describeQuestion(question), ...answers.map(({ label }, index) => `  ${index + 1}. ${label}`)].join('\n'))
  const lines = createInterface({ input: process.stdin, output: process.stderr })
  const typed = await lines.question('Type a number, or press Enter to stop: ', { signal }).finally(() => lines.close())
  return answers[Number(typed) - 1]
}

/** This avoids `session.call`, whose progress events would be mixed in with rows on standard output. */
async function fetchPictures({ app, output, signal }: Session, list: string): Promise<void> {
  output.note('Fetching the pictures.')
  const { fetched, failed } = await app.call('datasets.fetchPictures', { list }, { signal })
  output.note(`Fetched ${count(fetched, 'picture')}.${failed > 0 ? ` ${count(failed)} could not be fetched.` : ''}`)
}

/**
 * Makes a call that reads data. Each time that it fails with a question, the user is asked, and it is made again with
 * the answer added to `input`. With no terminal the failure stands, and its hint lists the answers. `yes` agrees to
 * fetch pictures, and answers nothing else.
 */
export async function withAnswers<Input extends object, Result>(
  session: Session,
  input: Input,
  call: (input: Input) => Promise<Result>,
  { isRecipe = false, yes = false }: { isRecipe?: boolean; yes?: boolean | undefined } = {},
): Promise<Result> {
  try {
    return await call(input)
  } catch (error) {
    const [question] = toFailure(error).questions ?? []
    // The other ranks of a launch have read the recipe already, and would not learn the answer.
    const canAsk = process.stdin.isTTY && process.stderr.isTTY && !session.launcher
    const agreed = yes ? question?.answers.find(({ fetch }) => fetch) : undefined
    if (agreed) session.output.note(describeQuestion(question!))
    const answer = agreed ?? (question && canAsk ? await ask(session, question) : undefined)
    if (!answer) throw error
    if (answer.fetch) await fetchPictures(session, answer.fetch)
    else session.output.note(`To skip this question another time, give ${(isRecipe ? inRecipe : asFlags)(answer)}.`)
    const method = isRecipe && answer.kind && { method: defaultMethodFor(answer.kind) }
    return withAnswers(session, { ...input, ...answer.reading, ...method }, call, { isRecipe, yes })
  }
}
