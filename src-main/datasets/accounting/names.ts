/** What the name of an unused column suggests that it holds. A name is matched by its words, in any case. */
import { isObject, type Json } from '../../formats/json'
import { isBlank } from '../shapes/cell'
import { wordsIn } from '../shapes/columns'

const anyOf = (words: string) => new Set(words.split(' '))

const vocabulary = {
  /** Describes a row or one of its parts, as in `source` or `response_time`, and is not something to learn. */
  metadata: anyOf(
    'id ids uid uuid hash idx index source origin dataset split subset timestamp time date datetime at ms seconds ' +
      'created updated latency duration count length len size tokens words width height url link by to author user ' +
      'model version language lang license format start end status code title name file filename path attention ' +
      'avatar icon logo thumbnail level difficulty method page chapter year',
  ),
  /** Sorts rows into groups. Beside a prompt and its answer, that is metadata. */
  group: anyOf('category categories topic topics type tag tags genre kind domain subject department'),
  /** Metadata that, beside a short text and nothing else, may be what the text was labelled with. */
  grade: anyOf('status level code language lang difficulty to'),
  /** The short first part of a text. In a sheet of labelled mail, it belongs to the prompt. */
  heading: anyOf('subject title headline heading summary betreff titel objet sujet titre asunto título oggetto titolo'),
  /** The class that a text belongs to. */
  class: anyOf('label labels class classes intent sentiment emotion polarity classification'),
  answer: anyOf(
    'answer answers response responses reply replies completion completions output outputs solution target gold ' +
      'truth correct correction expected reference chosen preferred',
  ),
  /** Says that one answer is to be preferred to another. */
  better: anyOf(
    'better best improved corrected correction revised revision edited rewritten rewrite ideal chosen preferred',
  ),
  worse: anyOf('worse worst rejected bad wrong incorrect negative distractor original draft'),
  verdict: anyOf(
    'rating ratings rated score scores verdict feedback reward thumb thumbs vote liked like helpful helpfulness ' +
      'correct correctness good bad approved accepted rejected quality grade stars preference preferred desirable ' +
      'judgement judgment rank passed chosen upvoted downvoted useful wrong incorrect kto safe valid ok',
  ),
  reasoning: anyOf('reasoning thinking thought thoughts rationale cot'),
  options: anyOf('options option choices choice alternatives candidates endings distractors'),
  media: anyOf(
    'image images img imgs picture pictures pic photo photos screenshot screenshots video videos audio audios',
  ),
  mask: anyOf('mask masks masked'),
  skip: anyOf('skip skipped exclude excluded ignore ignored'),
  /** Says whether something is trained, or by how much. */
  training: anyOf('weight weights loss train training trainable learn'),
}

/** Words that end a name without changing what it names, as in `answer_text` and `response_2`. */
const QUALIFIER = /^(text|string|value|label|raw|new|final|scale|\p{L}|\d+)$/u

/**
 * Returns a function that says whether the last part of `path` has a word of the given sort. With `head`, that must be
 * the word that says what the column is: `expected_answer` is an answer, and `target_audience` is not.
 */
export function suggestedBy(path: string): (sort: keyof typeof vocabulary, only?: 'head') => boolean {
  const words = wordsIn(path.slice(path.lastIndexOf('.') + 1) || path)
  // In `user_rating` or `model_answer`, the first word only says whose it is.
  const telling = words.filter((word, index) => index === words.length - 1 || !/^(user|model|author)$/.test(word))
  const head = telling.filter((word) => !QUALIFIER.test(word)).slice(-1)
  return (sort, only) => (only ? head : telling).some((word) => vocabulary[sort].has(word))
}

const MEDIA_VALUE =
  /^data:(image|video|audio)\/|^[^\n]{1,300}\.(png|jpe?g|gif|webp|bmp|tiff?|mp4|wav|mp3|flac)(\?\S*)?$/i

/** Whether a value is a picture, a film or a sound, or the path of one. */
export function holdsMedia(path: string, value: Json): boolean {
  if (isBlank(value) || typeof value === 'number' || typeof value === 'boolean') return false
  const first = Array.isArray(value) ? value[0]! : value
  const text = isObject(first) ? (first.path ?? first.url ?? first.src) : first
  const isFile = typeof text === 'string' && MEDIA_VALUE.test(text)
  if (!isFile && !/im(a?g)|pic|photo|screen|video|audio/i.test(path)) return false
  const suggests = suggestedBy(path)
  const isReference = /(url|path|file|name|link)s?$/i.test(path) && !/avatar|icon|logo|thumbnail|source/i.test(path)
  if (suggests('metadata') || suggests('group')) return isReference && (isFile || suggests('media'))
  // A caption is prose, and a picture's path or its bytes have no spaces.
  return isFile || (suggests('media') && (typeof first !== 'string' || !/\s/.test(first.slice(0, 200))))
}
