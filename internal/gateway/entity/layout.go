package entity

// A Sharded knows how many data shards there are. A shard answers only a node that agrees
// with it on that, so the count after a read is never lower than that shard's was.
type Sharded interface {
	Shards() int
}

// InOneLayout runs a read of something that every data shard has, and runs it again if
// they split meanwhile: it might have seen a parent without its child's rows, and no child.
func InOneLayout(c Sharded, read func(shards int) error) error {
	for {
		shards := c.Shards()
		if err := read(shards); err != nil || c.Shards() == shards {
			return err
		}
	}
}
