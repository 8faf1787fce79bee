import { Image } from 'lucide-react'

export function ReadsPictures() {
  return (
    <span className="tested muted small fixed">
      <Image /> Reads pictures
    </span>
  )
}
