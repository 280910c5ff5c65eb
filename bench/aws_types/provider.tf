provider "aws" {
  region = "eu-west-1"
}

locals {
  tags = { Team = "web", "cost:centre" = "shop 1" }
}
