import './Pictures.css'
import { partsOf, type Picture, PICTURE_MARK } from '@contract/picture'
import { useQuery } from '@tanstack/react-query'
import { ImageOff } from 'lucide-react'
import { useEffect, useRef, useState } from 'react'
import { createPortal } from 'react-dom'
import { call } from '../api/connection'
import { fileName } from '../api/files'
import { Dialog } from './Dialog'
import { formatCount } from './format'
import { Loaded } from './Page'

/** The longest edges to ask for, in pixels. They allow for a screen with two pixels to the point. */
const SMALL = 256
const LARGE = 1600

export const pictureName = ({ name, path }: Picture) => name ?? fileName(path)

function useCopy(picture: Picture, size: number, enabled = true) {
  return useQuery({
    queryKey: ['thumbnail', picture.sha256, picture.path, size],
    queryFn: async ({ signal }) => (await call('pictures.thumbnail', { picture, size }, { signal })).url,
    staleTime: Infinity,
    enabled,
  })
}

function Enlarged({ picture, onClose }: { picture: Picture; onClose: () => void }) {
  const copy = useCopy(picture, LARGE)
  // React passes a portal's events to the row that holds the thumbnail, where a key may cast a vote.
  return createPortal(
    <div onKeyDown={(event) => event.stopPropagation()}>
      <Dialog title={pictureName(picture)} onClose={onClose}>
        <Loaded query={copy}>{(url) => <img className="enlarged" src={url} alt={pictureName(picture)} />}</Loaded>
        <p className="muted small figures">
          {formatCount(picture.width)} × {formatCount(picture.height)} pixels
        </p>
      </Dialog>
    </div>,
    document.body,
  )
}

/** A small copy of a picture, which is made once it is nearly in view. Pressing it shows the picture large. */
export function Thumbnail({ picture }: { picture: Picture }) {
  const button = useRef<HTMLButtonElement>(null)
  const [isNear, setNear] = useState(false)
  const [isOpen, setOpen] = useState(false)
  useEffect(() => {
    const observer = new IntersectionObserver((seen) => seen.some((each) => each.isIntersecting) && setNear(true), {
      rootMargin: '200px',
    })
    observer.observe(button.current!)
    return () => observer.disconnect()
  }, [])
  const { data: url, isError } = useCopy(picture, SMALL, isNear)
  const name = pictureName(picture)
  return (
    <>
      <button
        ref={button}
        type="button"
        className="thumbnail"
        title={name}
        aria-label={isError ? `Picture missing: ${name}` : `Enlarge ${name}`}
        aria-haspopup="dialog"
        // The frame has its shape before the picture arrives, so that the page does not jump.
        style={{ aspectRatio: Math.min(2, Math.max(0.6, picture.width / picture.height)) }}
        onClick={() => setOpen(true)}
      >
        {url && <img src={url} alt={name} draggable={false} />}
        {isError && (
          <>
            <ImageOff />
            <span>Missing</span>
          </>
        )}
      </button>
      {isOpen && <Enlarged picture={picture} onClose={() => setOpen(false)} />}
    </>
  )
}

export function Thumbnails({ pictures = [] }: { pictures: Picture[] | undefined }) {
  if (pictures.length === 0) return null
  return (
    <span className="thumbnails">
      {pictures.map((picture, index) => (
        <Thumbnail key={index} picture={picture} />
      ))}
    </span>
  )
}

/** For text that is shown where its pictures cannot be. */
export const marksInWords = (text: string) => text.replaceAll(PICTURE_MARK, '[picture]')

/** A message's text with its pictures in their places. Pictures that follow one another share a row. */
export function Illustrated(message: { content: string; pictures: Picture[] | undefined }) {
  if (!message.pictures?.length) return marksInWords(message.content)
  const blocks: (string | Picture[])[] = []
  for (const part of partsOf(message)) {
    const last = blocks.at(-1)
    if (typeof part === 'string') {
      if (part.trim()) blocks.push(part.trim())
    } else if (Array.isArray(last)) last.push(part)
    else blocks.push([part])
  }
  return blocks.map((block, index) => (Array.isArray(block) ? <Thumbnails key={index} pictures={block} /> : block))
}
