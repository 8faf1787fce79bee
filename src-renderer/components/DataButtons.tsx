import { FolderOpen, Server } from 'lucide-react'
import { type ComponentProps, useRef } from 'react'
import { desktop } from '../api/connection'
import { type Dropped, fromInput } from '../api/dropped'
import { choosePath } from '../api/files'
import { Button } from './Button'

/** A hidden input that opens the browser's own dialog when it is clicked from code. */
export function FileInput({ onFiles, ...rest }: { onFiles: (files: File[]) => void } & ComponentProps<'input'>) {
  return (
    <input
      type="file"
      multiple
      hidden
      {...rest}
      onChange={({ target }) => {
        onFiles([...(target.files ?? [])])
        // Clear the input, or choosing the same file again after fixing it would not fire a change event.
        target.value = ''
      }}
    />
  )
}

interface DataButtonsProps {
  variant: 'primary' | 'plain'
  /** Takes what was chosen on the computer that runs Whetstone. */
  onPath: (path: string) => void
  /** Takes what was chosen in a browser's own dialog. */
  onItems: (items: Dropped[]) => void
}

/** The buttons that choose a file or a folder of data, for those who do not drop it. */
export function DataButtons({ variant, onPath, onItems }: DataButtonsProps) {
  const files = useRef<HTMLInputElement>(null)
  const folder = useRef<HTMLInputElement>(null)
  const browse = (wanted: 'data' | 'datasets') => void choosePath(wanted).then((path) => path && onPath(path))
  const onFiles = (chosen: File[]) => onItems(fromInput(chosen))
  return (
    <>
      <Button variant={variant} onClick={() => (desktop ? browse('data') : files.current!.click())}>
        Choose a file…
      </Button>
      <Button icon={FolderOpen} onClick={() => (desktop ? browse('datasets') : folder.current!.click())}>
        Choose a folder…
      </Button>
      {!desktop && (
        <Button icon={Server} onClick={() => browse('data')}>
          Choose on the server…
        </Button>
      )}
      <FileInput ref={files} onFiles={onFiles} />
      <FileInput ref={folder} onFiles={onFiles} {...{ webkitdirectory: '' }} />
    </>
  )
}
