variable "name" {
  description = "Begins the name of every resource. It must be unique in the account and region."
  type        = string

  validation {
    condition     = can(regex("^[a-z]([a-z0-9-]{0,22}[a-z0-9])?$", var.name)) && !startswith(var.name, "internal-") && !startswith(var.name, "sg-")
    error_message = "name must be up to 24 lower-case letters, digits and inner hyphens, and not begin with internal- or sg-."
  }
}

variable "zones" {
  description = "Three availability zones of the provider's region."
  type        = list(string)

  validation {
    condition     = length(var.zones) == 3 && length(distinct(var.zones)) == 3 && alltrue([for zone in var.zones : can(regex("^[a-z0-9-]+[0-9][a-z]$", zone))])
    error_message = "zones must be three different availability zones, such as eu-west-1a."
  }
}

variable "certificate_arn" {
  description = "The ACM certificate of the name that you will point at the load balancer."
  type        = string

  validation {
    condition     = can(regex("^arn:[a-z-]+:acm:[a-z0-9-]+:[0-9]{12}:certificate/", var.certificate_arn))
    error_message = "certificate_arn must be the ARN of an ACM certificate."
  }
}

variable "binary" {
  description = "Where machines download the Linux binary, and its SHA-256. The URL goes in user data, so it must hold no credential."
  type        = object({ url = string, sha256 = string })

  validation {
    condition     = can(regex("^(https|s3)://[^/@\\s]+/[^?*\\s]+$", var.binary.url))
    error_message = "binary.url must be https://HOST/PATH or s3://BUCKET/KEY, with no password and no query."
  }

  validation {
    condition     = can(regex("^[0-9A-Fa-f]{64}$", var.binary.sha256))
    error_message = "binary.sha256 must be 64 hexadecimal digits."
  }
}

variable "architecture" {
  description = "That of the binary and of every instance type: amd64 or arm64."
  type        = string
  default     = "amd64"

  validation {
    condition     = contains(["amd64", "arm64"], var.architecture)
    error_message = "architecture must be amd64 or arm64."
  }
}

variable "ami" {
  description = "An image based on Debian 13. Default: Debian's latest."
  type        = string
  default     = null

  validation {
    condition     = var.ami == null || can(regex("^ami-[0-9a-f]+$", var.ami))
    error_message = "ami must be an image's ID."
  }
}

variable "key_name" {
  description = "An EC2 key pair, for ssh from the operators' security group."
  type        = string
  default     = null
}

variable "vpc_cidr" {
  description = "The addresses of the new VPC."
  type        = string
  default     = "10.73.0.0/16"

  validation {
    condition     = can(regex("^(10\\.|172\\.(1[6-9]|2[0-9]|3[01])\\.|192\\.168\\.).*/1[6-9]$", var.vpc_cidr)) && can(cidrnetmask(var.vpc_cidr))
    error_message = "vpc_cidr must be a private IPv4 block, from /16 to /19."
  }
}

variable "api_cidrs" {
  description = "Who may reach the load balancer."
  type        = set(string)
  default     = ["0.0.0.0/0"]

  validation {
    condition     = length(var.api_cidrs) > 0 && alltrue([for cidr in var.api_cidrs : can(cidrnetmask(cidr))])
    error_message = "api_cidrs needs at least one IPv4 block, such as 0.0.0.0/0."
  }
}

variable "server_count" {
  description = "How many nodes to run. A multiple of 3 loads them evenly."
  type        = number
  default     = 3

  validation {
    condition     = contains(range(3, 31), var.server_count)
    error_message = "server_count must be a whole number from 3 to 30."
  }
}

variable "shrink_to" {
  description = "Set it to a lower server_count to confirm that you have removed the other nodes from the cluster."
  type        = number
  default     = null

  # One that was left behind would confirm the next lowering too.
  validation {
    condition     = var.shrink_to == null || var.shrink_to == var.server_count
    error_message = "shrink_to must equal server_count. Unset it once the cluster has shrunk."
  }
}

variable "server_type" {
  description = "The nodes' instance type, which must show volumes as NVMe, as current types do. Default: m7i.large, or m7g.large."
  type        = string
  default     = null

  validation {
    condition     = var.server_type == null || can(regex("^[a-z0-9-]+\\.[a-z0-9-]+$", var.server_type))
    error_message = "server_type must be an instance type, such as m7i.large."
  }
}

variable "server_volume_gb" {
  description = "The size of each node's lasting volume."
  type        = number
  default     = 50

  validation {
    condition     = floor(var.server_volume_gb) == var.server_volume_gb && var.server_volume_gb >= 10 && var.server_volume_gb <= 16384
    error_message = "server_volume_gb must be a whole number from 10 to 16384."
  }
}

variable "shards" {
  description = "The number of data shards to begin with. Leave it as it is after `lobbynode shards split`."
  type        = number
  default     = 12

  validation {
    condition     = contains(range(1, 257), var.shards)
    error_message = "shards must be a whole number from 1 to 256."
  }
}

variable "store_bucket" {
  description = "Make an S3 bucket for builds and matches' files, which are otherwise on the servers' volumes."
  type        = bool
  default     = false
}

variable "server_settings" {
  description = "More flags of lobbynode server, such as { guest_logins = true }."
  type        = any
  default     = {}
}

variable "game_hosts" {
  description = "How many game hosts the provider's region may have. With spot, those above min are spot instances."
  type        = object({ min = optional(number, 2), max = optional(number, 10), spot = optional(bool, false) })
  default     = {}

  validation {
    condition     = alltrue([for n in [var.game_hosts.min, var.game_hosts.max] : contains(range(1001), n)]) && var.game_hosts.min <= var.game_hosts.max
    error_message = "game_hosts.min and max must be whole numbers from 0 to 1000, with min no higher than max."
  }
}

variable "regions" {
  description = "Other regions with game hosts, by name. Each needs its zones and a /16 of its own. Images and key pairs belong to one region."
  type = map(object({
    zones    = list(string)
    vpc_cidr = string
    min      = optional(number, 1)
    max      = optional(number, 10)
    spot     = optional(bool, false)
    ami      = optional(string)
    key_name = optional(string)
  }))
  default = {}

  validation {
    condition = length(var.regions) <= 12 && alltrue([
      for name, r in var.regions :
      contains(range(1, 7), length(r.zones)) && length(distinct(r.zones)) == length(r.zones) &&
      alltrue([for zone in r.zones : try(regex("^([a-z-]+[0-9])[a-z]$", zone)[0], "") == name])
    ])
    error_message = "regions takes up to 12, each with 1 to 6 different zones of its own, such as us-east-1a for us-east-1."
  }

  validation {
    condition     = !anytrue([for name in keys(var.regions) : startswith(try(var.zones[0], ""), name)])
    error_message = "The provider's own region has game_hosts, and cannot be in regions."
  }

  validation {
    condition = (
      alltrue([for r in var.regions : can(regex("^(10\\.[0-9]+|172\\.(1[6-9]|2[0-9]|3[01])|192\\.168)\\.0\\.0/16$", r.vpc_cidr)) && can(cidrnetmask(r.vpc_cidr))]) &&
      length(distinct([for cidr in concat([var.vpc_cidr], values(var.regions)[*].vpc_cidr) : try(regex("^[0-9]+\\.[0-9]+", cidr), cidr)])) == 1 + length(var.regions)
    )
    error_message = "Each region's vpc_cidr must be a private /16, such as 10.74.0.0/16, that overlaps no other VPC of the cluster."
  }

  validation {
    condition     = alltrue([for r in var.regions : contains(range(1001), r.min) && contains(range(1001), r.max) && r.min <= r.max])
    error_message = "Each region's min and max must be whole numbers from 0 to 1000, with min no higher than max."
  }

  validation {
    condition     = var.game_hosts.max > 0 || alltrue([for r in var.regions : r.max == 0])
    error_message = "With game_hosts.max at 0 the cluster makes no key for hosts, so every region's max must be 0 too."
  }

  validation {
    condition     = alltrue([for r in var.regions : r.ami == null ? var.ami == null && var.game_host_ami == null : can(regex("^ami-[0-9a-f]+$", r.ami))])
    error_message = "A region's ami must be an image's ID. If you set ami or game_host_ami, give each region the ID of its own copy."
  }
}

variable "spot_types" {
  description = "More instance types, of about game_host_type's size, that a group with spot may buy. With more, AWS takes fewer back."
  type        = list(string)
  default     = []

  validation {
    condition     = length(var.spot_types) < 40 && alltrue([for type in var.spot_types : can(regex("^[a-z0-9-]+\\.[a-z0-9-]+$", type))])
    error_message = "spot_types takes up to 39 instance types, such as c6i.xlarge."
  }
}

variable "game_host_type" {
  description = "The game hosts' instance type. Default: c7i.xlarge, or c7g.xlarge."
  type        = string
  default     = null

  validation {
    condition     = var.game_host_type == null || can(regex("^[a-z0-9-]+\\.[a-z0-9-]+$", var.game_host_type))
    error_message = "game_host_type must be an instance type, such as c7i.xlarge."
  }
}

variable "game_host_ami" {
  description = "An image based on Debian 13 that has your game. Default: the servers' image."
  type        = string
  default     = null

  validation {
    condition     = var.game_host_ami == null || can(regex("^ami-[0-9a-f]+$", var.game_host_ami))
    error_message = "game_host_ami must be an image's ID."
  }
}

variable "game_host_volume_gb" {
  description = "The size of each game host's disk."
  type        = number
  default     = 50

  validation {
    condition     = floor(var.game_host_volume_gb) == var.game_host_volume_gb && var.game_host_volume_gb >= 10 && var.game_host_volume_gb <= 2048
    error_message = "game_host_volume_gb must be a whole number from 10 to 2048."
  }
}

variable "game_host_setup" {
  description = "A bash script that installs your game. It runs as root before the agent starts, again if it fails, and is in user data."
  type        = string
  default     = ""
}

variable "allow_exec" {
  description = "Directories or files on the game hosts that fleets may run."
  type        = list(string)
  default     = ["/srv"]

  validation {
    condition     = length(var.allow_exec) > 0 && alltrue([for path in var.allow_exec : startswith(path, "/")])
    error_message = "allow_exec needs at least one path, and each must be absolute."
  }
}

variable "ports" {
  description = "The game hosts' ports, such as { game = { first = 57000, last = 57100 } }. Of these, only the game range is public."
  type = object({
    game    = optional(object({ first = number, last = number }))
    health  = optional(object({ first = number, last = number }))
    control = optional(number)
  })
  default = {}
}

variable "game_protocols" {
  description = "The protocols on which the game ports are open."
  type        = set(string)
  default     = ["udp", "tcp"]

  validation {
    condition     = length(var.game_protocols) > 0 && length(setsubtract(var.game_protocols, ["udp", "tcp"])) == 0
    error_message = "game_protocols must hold udp, tcp or both."
  }
}

variable "agent_settings" {
  description = "More flags of lobbynode agent."
  type        = any
  default     = {}
}

variable "monitoring" {
  description = "A private machine with Prometheus and the project's rules. Alerts go to the HOST:PORT of each Alertmanager."
  type = object({
    enabled       = optional(bool, true)
    type          = optional(string)
    alertmanagers = optional(list(string), [])
  })
  default = {}

  validation {
    condition     = alltrue([for address in var.monitoring.alertmanagers : can(regex("^[\\w.-]+:[0-9]+$", address))])
    error_message = "Each of monitoring.alertmanagers must be HOST:PORT."
  }
}
