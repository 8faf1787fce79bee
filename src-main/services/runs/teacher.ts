/** Finds a distillation's teacher, and checks that it suits the student. */
import { WhetstoneError } from '../../contract/errors'
import type { Model } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import type { Run } from '../../contract/run'
import type { Teacher } from '../../contract/workers/trainer'
import { readGguf } from '../../formats/gguf'
import { readModelSpec } from '../../models/supported'
import type { Context } from '../../runtime/context'
import type { Target } from '../targets'
import { resolveRole, roleOfRun } from './roles'

const TOKENS = 'tokenizer.ggml.tokens'
const TEMPLATE = 'tokenizer.chat_template'
/** The name that a converter gives to a spare row of the embedding, which is no token. */
const PADDING = /^\[PAD\d+\]$/

const filesOf = ({ model, trained }: Target): Teacher => ({ model: model.path, trained })

/** Describes how two lists of tokens differ, if they do. Sizes of one family may pad theirs to different lengths. */
function differenceOf(...lists: [teacher: string[], student: string[]]): string | undefined {
  const [teacher, student] = lists.map((all) => all.slice(0, all.findLastIndex((token) => !PADDING.test(token)) + 1))
  if (teacher!.length !== student!.length)
    return `They have ${teacher!.length.toLocaleString('en')} and ${student!.length.toLocaleString('en')} tokens.`
  const at = teacher!.findIndex((token, id) => token !== student![id])
  return at < 0
    ? undefined
    : `Token ${at} is ${JSON.stringify(teacher![at])} in one and ${JSON.stringify(student![at])} in the other.`
}

/**
 * Throws unless Whetstone can compute the teacher, and each token id means the same to both models. Returns warnings of
 * what would make the teacher read its prompts otherwise than it is used to.
 */
async function checkTeacher({ model, run }: Target, student: Model, recipe: Recipe): Promise<string[]> {
  const [theirs, ours] = [await readGguf(model.path), await readGguf(student.path)]
  const difference = differenceOf(theirs.strings(TOKENS) ?? [], ours.strings(TOKENS) ?? [])
  if (difference) {
    throw new WhetstoneError(
      'bad_recipe',
      `The teacher, ${model.name}, has another vocabulary than ${student.name}, so their probabilities cannot be compared. ${difference}`,
      'Choose a teacher of the same family. Or have this one answer your prompts, and train on its predictions with the method `sft`: `whetstone predict TEACHER --data PROMPTS --out FILE`.',
    )
  }
  readModelSpec(theirs)
  return [
    theirs.string(TEMPLATE) !== ours.string(TEMPLATE) &&
      "The teacher has another chat template, and reads each prompt as the student's lays it out.",
    !!run?.recipe.system &&
      run.recipe.system !== recipe.system &&
      'The teacher was trained with other instructions than this run has. Set `system` to the same, so that it answers as it learnt to.',
  ].filter((warning) => warning !== false)
}

/** Resolves and checks the teacher that a new run's recipe names, if it names one. */
export async function resolveTeacher(
  context: Context,
  recipe: Recipe,
  student: Model,
  call: CallContext<Progress>,
): Promise<{ teacher?: Teacher; warnings: string[] }> {
  const target = await resolveRole(context, recipe, 'teacher', call)
  return target ? { teacher: filesOf(target), warnings: await checkTeacher(target, student, recipe) } : { warnings: [] }
}

/** The teacher of a run, checked against the hashes that the run recorded. Undefined if it has none. */
export async function teacherOfRun(context: Context, run: Run, options: Partial<CallContext<Progress>>) {
  const target = await roleOfRun(context, run, 'teacher', options)
  return target && filesOf(target)
}
