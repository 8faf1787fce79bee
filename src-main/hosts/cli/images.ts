/** The `--image` option of the commands that send a message. */
import { Option } from 'commander'
import { absolute } from '../../api/paths'
import type { Message } from '../../contract/dataset'
import type { Picture } from '../../contract/picture'
import type { Session } from './session'

export const imageOption = (help: string) => new Option('--image <files...>', help)

export const readImages = (session: Session, paths: string[] = []) =>
  Promise.all(paths.map((path) => session.call('pictures.add', { path: absolute(path) })))

export function userMessage(content: string, pictures: Picture[]): Message {
  return { role: 'user', content, ...(pictures.length > 0 && { pictures }) }
}
